#include "serving/api/api_fixture.h"

namespace turnout::serving {
namespace {

using namespace test;

TEST_F(Api, AClassifierNeverGuessesARouteThatDemandsConfidence) {
  const std::string text = "1 2 3 4 1 2 b";
  const auto labels = [&] {
    return std::pair(
        call("POST /predict", Json{{"inputs", text}}.dump())[0]["label"].get<std::string>(),
        call("POST /classify", Json{{"input", text}}.dump())["data"][0]["label"].get<std::string>());
  };
  ASSERT_THAT(labels(), testing::Pair("digits", "digits"));
  call("PUT /v1/routes/digits", R"({"min_confidence": 1})");
  ASSERT_EQ(decide(text)["verdict"], "ambiguous");
  EXPECT_THAT(labels(), testing::Pair("out_of_scope", "out_of_scope"));
}

}  // namespace
}  // namespace turnout::serving
