#include <unistd.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "data/logs/request_reader.h"
#include "support/support.h"
#include "turnout/examples.h"

namespace turnout::data {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr const char* kGoodRow = R"({"text": "hi", "label": "a"})";

class Readers : public testing::Test {
 protected:
  std::vector<Example> examples(std::string_view contents) {
    return read_examples({folder_.write("data.jsonl", contents)});
  }

  std::string refusal(std::string_view contents) {
    return test::error_of([&] { examples(contents); });
  }

  // The text of each row, or "ERROR".
  std::vector<std::string> texts(std::string_view contents, std::string_view name = "input") {
    RequestReader reader(folder_.write(name, contents));
    std::vector<std::string> found;
    while (const std::optional<RequestRow> row = reader.next()) {
      found.push_back(row->error.empty() ? row->request.messages.back().content : "ERROR");
      EXPECT_EQ(row->line, found.size());
    }
    return found;
  }

  test::TempDir folder_;
};

TEST_F(Readers, ExamplesKeepTheirOrderFileAndLine) {
  const auto first = folder_.write("1.jsonl", "\n"s + R"({"id": [7], "text": "caf\u00e9\n", "label": "b"})");
  const auto second = folder_.write("2.jsonl", kGoodRow);
  const std::vector<Example> read = read_examples({first, second});
  ASSERT_EQ(read.size(), 2U);
  EXPECT_THAT(read[0], FieldsAre(Request("café\n"), "b", first.string(), 2, IsEmpty(), IsEmpty()));
  EXPECT_THAT(read[1], FieldsAre(Request("hi"), "a", second.string(), 1, IsEmpty(), IsEmpty()));
}

TEST_F(Readers, Labels) {
  const std::vector<std::pair<std::string, std::optional<std::string>>> cases = {
      {"null", {}}, {R"("oos")", {}}, {R"("out_of_scope")", {}},        {R"("nlu_fallback")", {}}, {"7", "7"},
      {"-1", "-1"}, {"3.0", "3"},     {R"(" Two words ")", "Two words"}};
  for (const auto& [label, route] : cases) {
    EXPECT_EQ(examples(R"({"text": "hi", "label": )" + label + "}").at(0).route, route) << label;
  }
}

TEST_F(Readers, Conversations) {
  const std::string row =
      R"({"label": "a", "text": "unused", "messages": [{"role": "system", "content": "be brief"},)"
      R"({"role": "AI", "content": null, "tool_calls": []}, {"role": " Human", "content": [)"
      R"({"type": "text", "text": "one"}, {"type": "image_url", "image_url": {}}, {"text": "two"}]}]})";
  EXPECT_THAT(
      examples(row).at(0).request.messages,
      ElementsAre(Message{"system", "be brief"}, Message{"assistant", ""}, Message{"user", "one\ntwo"}));
  EXPECT_EQ(examples(R"({"label": "a", "text": "used", "messages": null})").at(0).request, Request("used"));
}

TEST_F(Readers, ARowMayNameItsCurrentRoute) {
  RequestReader reader(folder_.write("in.jsonl", R"({"text": "48213", "current_route": " orders"}
{"messages": [{"role": "user", "content": [{"type": "image_url"}]}], "current_route": 7}
{"text": "a", "current_route": null}
{"text": "a", "current_route": []}
{"text": "a", "current_route": ["b"]})"));
  EXPECT_EQ(reader.next()->request.current_route, "orders");
  EXPECT_THAT(reader.next()->request,
              testing::AllOf(testing::Field(&Request::current_route, "7"),
                             testing::Field(&Request::messages, ElementsAre(Message{"user", ""}))));
  EXPECT_EQ(reader.next()->request, Request("a"));
  EXPECT_EQ(reader.next()->request, Request("a"));
  EXPECT_THAT(reader.next()->error, HasSubstr(R"(in.jsonl:5: "current_route" is a list)"));
  EXPECT_EQ(examples(R"({"text": "yes", "label": "a", "current_route": "b"})").at(0).request.current_route,
            "b");
}

TEST_F(Readers, RowsWithNoTextDescribeRoutes) {
  const auto routes = folder_.write("routes.jsonl", R"({"label": " b ", "description": "Bees"}
{"label": 7, "text": null, "messages": [], "description": null, "min_confidence": 1}
{"label": "b", "text": "", "description": "", "min_confidence": 0.9})");
  const auto mixed = folder_.write("mixed.jsonl", R"({"label": "b", "description": "Bees"}
{"label": "a", "text": "hi", "description": "of this row alone", "min_confidence": null})");
  const Dataset dataset = read_dataset({routes, mixed});
  EXPECT_THAT(dataset.routes, ElementsAre(RouteDetails{"7", "", 1.0}, RouteDetails{"b", "Bees", 0.9}));
  const auto only_example =
      ElementsAre(FieldsAre(Request("hi"), "a", mixed.string(), 2, testing::_, IsEmpty()));
  EXPECT_THAT(dataset.examples, only_example);
  EXPECT_THAT(read_examples({routes, mixed}), only_example);
  EXPECT_THAT(test::error_of([&] { read_examples({routes}); }), HasSubstr("routes.jsonl: has no examples"));
}

TEST_F(Readers, ARouteMayListItsTools) {
  const auto file = folder_.write(
      "routes.jsonl", R"({"label": "a", "tools": ["ping", {"name": "pay", "description": "Pays a bill"},)"
                      R"({"type": "function", "function": {"name": "stop"}}]}
{"label": "b", "tools": "ping"}
{"label": "c", "text": "hi", "tools": [7]})");
  const Dataset dataset = read_dataset({file});
  ASSERT_EQ(dataset.routes.size(), 2U);
  EXPECT_THAT(dataset.routes[0].tools, ElementsAre("ping", "pay: Pays a bill", "stop"));
  EXPECT_THAT(dataset.routes[1].tools, ElementsAre("ping"));
}

TEST_F(Readers, OtherScalarFieldsAreKeptAsText) {
  const std::string row = R"({"text": "hi", "label": "a", "tier": 3.0, "new": true, "team": " x ", "p": 0.5,)"
                          R"("list": [1], "none": null, "blank": "", "long": ")" +
                          std::string(300, 'a') + "\"}";
  EXPECT_THAT(examples(row).at(0).fields,
              ElementsAre(Pair("long", std::string(256, 'a')), Pair("new", "true"), Pair("p", "0.5"),
                          Pair("team", "x"), Pair("tier", "3")));
}

TEST_F(Readers, ABadDescriptionNamesItsLineAndCause) {
  const std::string first = R"({"label": "a", "description": "one", "min_confidence": 0})" + "\n"s;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"label": "a", "description": "two"})", R"(gives 'a' another "description")"},
      {R"({"label": "a", "min_confidence": 0.5})", R"(gives 'a' another "min_confidence")"},
      {R"({"label": "b", "description": ["x"]})", R"("description" is a list)"},
      {R"({"label": "b", "description": " "})", "are empty; fill one in"},
      {R"({"label": "b", "min_confidence": 95})", R"("min_confidence" is 95)"},
      {R"({"label": "b", "min_confidence": -0.1})", R"("min_confidence" is -0.1)"},
      {R"({"label": "b", "min_confidence": "high"})", R"("min_confidence" is "high")"},
      {R"({"label": "b", "min_confidence": 0.9, "text": "hi"})", "an example cannot have"},
      {R"({"label": "b", "tools": ["x", {"description": "y"}]})", "tool 2 has no name"},
      {R"({"label": "b", "tools": 7})", "tool 1 has no name"},
      {R"({"label": "oos", "description": "x"})", "only a route can be described"},
      {R"({"description": "x"})", R"(no "label")"}};
  for (const auto& [row, cause] : cases) {
    EXPECT_THAT(refusal(first + row), AllOf(HasSubstr("data.jsonl:2: "), HasSubstr(cause)));
  }
}

TEST_F(Readers, LineEndingsAndMarksDoNotMatter) {
  for (const std::string ending : {"\n", "\r\n", "\r", "\n \t\n\n", "\n\xEF\xBB\xBF"}) {
    const std::vector<Example> read = examples("\xEF\xBB\xBF"s + kGoodRow + ending + kGoodRow);
    ASSERT_EQ(read.size(), 2U);
    EXPECT_EQ(read[1].request, Request("hi"));
  }
  EXPECT_THAT(texts("\xEF\xBB\xBFone\r\n\r\n two\r\n"), ElementsAre("one", "", " two"));
  EXPECT_THAT(texts("one\rtwo\r"), ElementsAre("one", "two"));
  EXPECT_THAT(texts("one\rtwo\n"), ElementsAre("one\rtwo"));
  EXPECT_THAT(texts(""), ElementsAre());
}

TEST_F(Readers, ABadExampleNamesItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"text": "hi", "label": "a")", "invalid JSON at column"},
      {R"({"text": "hi", "intent": "a"})", R"(no "label" (the row has "intent", "text"))"},
      {R"({"label": "a", "txt": "hi"})", R"(no "text" or "messages")"},
      {R"({"text": 5, "label": "a"})", R"("text" is 5)"},
      {R"({"text": "hi", "label": ["a"]})", R"("label" is a list)"},
      {R"({"text": "hi", "label": 1.5})", R"("label" is 1.5)"},
      {R"({"text": "hi", "label": " "})", R"("label" is empty)"},
      {R"({"messages": "hi", "label": "a"})", R"("messages" is "hi")"},
      {R"({"messages": ["hi"], "label": "a"})", R"(message 1 has no "role")"},
      {R"({"messages": [{"role": "usr", "content": "hi"}], "label": "a"})", "unknown role 'usr'"},
      {R"({"messages": [{"role": "user", "text": "hi"}], "label": "a"})", R"(has no "content")"},
      {R"({"messages": [{"role": "user", "content": 1}], "label": "a"})", "of message 1 is 1"},
      {R"({"messages": [{"role": "user", "content": [1]}], "label": "a"})", "a part whose text is 1"},
      {R"({"text": )" + std::string(100000, '['), "nested more than"},
      {"\x1B[2Jhello", "'\\x1b[2Jhello' is not a JSON object"}};
  for (const auto& [row, cause] : cases) {
    EXPECT_THAT(refusal(kGoodRow + "\n\n"s + row), AllOf(HasSubstr("data.jsonl:3: "), HasSubstr(cause)));
  }
}

TEST_F(Readers, OtherFormatsAreNamed) {
  EXPECT_THAT(refusal("\0{\0\""s), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal("\x1F\x8B\x08"), HasSubstr("gzip"));
  EXPECT_THAT(refusal("\n"), HasSubstr("has no examples"));
  EXPECT_THAT(refusal("\x28\xB5\x2F\xFD"), HasSubstr("zstd"));
  EXPECT_THAT(texts("text, or call me"), ElementsAre("text, or call me"));
}

TEST_F(Readers, MissingFilesAndFoldersAreNamed) {
  EXPECT_THAT(test::error_of([&] { read_examples({folder_ / "absent"}); }), HasSubstr("absent: cannot open"));
  EXPECT_THAT(test::error_of([&] { read_examples({folder_.path()}); }), HasSubstr("is an empty folder"));
}

TEST_F(Readers, AnEndlessLineIsRefused) {
  EXPECT_THAT(test::error_of([] { read_examples({"/dev/zero"}); }), HasSubstr("is not text"));
  EXPECT_THAT(refusal(kGoodRow + "\n"s + std::string(kMaxLineBytes + 200000, 'a')),
              HasSubstr("data.jsonl:2: the line is over the limit of 64 MB"));
}

TEST_F(Readers, RequestsGoOnAfterALineOverTheLimit) {
  const std::vector<std::string> read =
      texts(std::string(kMaxLineBytes, 'a') + "\r\n" + std::string(kMaxLineBytes + 200000, 'b') + "\nlast");
  ASSERT_EQ(read.size(), 3U);
  EXPECT_EQ(read[0].size(), kMaxLineBytes);
  EXPECT_EQ(read[1].substr(0, 10), "ERROR");
  EXPECT_EQ(read[2], "last");
}

TEST_F(Readers, BrokenJsonIsNeverText) {
  const std::string good = "\n"s + kGoodRow + "\n";
  for (const std::string broken : {R"({"text": "cut)", "{text: 1}", "{broken", "{broken}", "{", "{}",
                                   R"(xt": "hi"})", R"({"text": "a",)"}) {
    EXPECT_THAT(texts(broken + good), ElementsAre("ERROR", "hi")) << broken;
    EXPECT_THAT(texts(good + broken), ElementsAre("", "hi", "ERROR")) << broken;
  }
  EXPECT_THAT(texts(good + R"([{"text": "hi"}])"), ElementsAre("", "hi", "ERROR"));
  EXPECT_THAT(texts(good + "words"), ElementsAre("", "hi", "ERROR"));
  EXPECT_THAT(texts("words" + good, "input.jsonl"), ElementsAre("ERROR", "hi"));
  EXPECT_THAT(texts("words" + good + "{'text': 1}\nmore"), ElementsAre("words", "hi", "ERROR", "more"));
}

TEST_F(Readers, PlainLinesArePassedOnAsTheyAre) {
  for (const std::string& line : {"{name} wants a refund"s, "[urgent] help"s, "42"s, R"("quoted")"s,
                                  "\xFF\xFE bad \xC3"s, "a\0b"s, R"(what is {"a": 1})"s}) {
    EXPECT_THAT(texts(line + "\n{ x++; }"), ElementsAre(line, "{ x++; }"));
  }
}

TEST_F(Readers, APipeIsReadyOnlyWithAWholeLine) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  RequestReader reader("/dev/fd/" + std::to_string(ends[0]));
  close(ends[0]);
  EXPECT_FALSE(reader.ready());
  ASSERT_EQ(write(ends[1], "one\ntw", 6), 6);
  EXPECT_TRUE(reader.ready());
  EXPECT_EQ(reader.next()->request, Request("one"));
  EXPECT_FALSE(reader.ready());
  ASSERT_EQ(write(ends[1], "o", 1), 1);
  close(ends[1]);
  EXPECT_TRUE(reader.ready());
  EXPECT_EQ(reader.next()->request, Request("two"));
  EXPECT_FALSE(reader.next());
}

}  // namespace
}  // namespace turnout::data
