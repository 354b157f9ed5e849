#include "data/tables/request_routes.h"

#include "data/rows.h"
#include "data/tables/row.h"

namespace turnout::data {
namespace {

using OwnRoutes = std::vector<RequestRoute>;

std::optional<OwnRoutes> own_routes(const std::string& list) {
  return parse_request_row(R"({"text": "hi", "routes": )" + list + "}", "in").routes;
}

TEST(RequestRoutes, AreNamesOrObjects) {
  EXPECT_EQ(
      own_routes(R"([" a ", {"name": "b", "description": "Bees"}, {"name": "a", "description": null}])"),
      (OwnRoutes{{"a"}, {"b", "Bees"}}));
  EXPECT_EQ(own_routes("[]"), OwnRoutes());
  EXPECT_EQ(own_routes("null"), std::nullopt);
}

TEST(RequestRoutes, AToolIsDescribedAsInTraining) {
  const std::string tool = R"("name": "pay", "description": "Pays a bill", )";
  const std::string schema = R"(: {"properties": {"sum": {"description": "In euros"}, "to": {}}})";
  const std::vector<std::string> shapes{
      R"({"type": "function", "function": {)" + tool + R"("parameters")" + schema + "}}",
      R"({"type": "function", )" + tool + R"("parameters")" + schema + "}",
      "{" + tool + R"("input_schema")" + schema + "}", "{" + tool + R"("inputSchema")" + schema + "}"};
  for (const std::string& shape : shapes) {
    EXPECT_EQ(own_routes("[" + shape + "]"), (OwnRoutes{{"pay", "Pays a bill\nIn euros"}})) << shape;
    EXPECT_EQ(test::read("[" + shape + "]").routes.at(0).description, "Pays a bill\nIn euros");
  }
}

TEST(RequestRoutes, AFaultIsNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("a")", R"(in: "routes" is "a"; make it a list)"},
      {R"(["a", 7])", R"(item 2 of "routes" is 7)"},
      {R"([" "])", "has no name"},
      {R"([{"type": "web_search"}])", "has no name"},
      {R"([{"name": "a", "description": ["b"]}])", R"("description" of item 1 of "routes" is a list)"},
      {R"(["a", {"name": "a", "description": "b"}])", "two different items called 'a'"},
      {R"(["oos"])", "means no route"},
      {"[\"" + std::string(kMaxRouteNameBytes + 1, 'a') + "\"]", "limit of 256 bytes"},
      {"[" + test::repeated(R"("a",)", kMaxRequestRoutes) + R"("a"])", "1001 items, over the limit of 1000"}};
  for (const auto& entry : cases)
    EXPECT_THAT(test::error_of([&] { own_routes(entry.first); }), testing::HasSubstr(entry.second));
}

TEST(RequestRoutes, BelongToTheirLabelledRowAlone) {
  const std::string rest =
      R"("text": "hi", "routes": [{"name": "a", "description": "Ants"}, "b"], "class": "a"})";
  for (const std::string& file :
       {"{" + rest, "{\n" + rest, "[{" + rest + "]", R"({"data": [{)" + rest + "]}"}) {
    const Dataset dataset = test::read(file);
    EXPECT_EQ(test::rows_of(dataset), test::Strings{"a: hi"}) << file;
    EXPECT_EQ(dataset.examples.at(0).request.routes, (OwnRoutes{{"a", "Ants"}, {"b"}}));
    EXPECT_THAT(dataset.routes, testing::IsEmpty());
    for (const DataFormat format : {DataFormat::kJsonLines, DataFormat::kYaml})
      EXPECT_EQ(test::read(to_text(dataset, format)).examples.at(0).request, dataset.examples[0].request);
  }
}

}  // namespace
}  // namespace turnout::data
