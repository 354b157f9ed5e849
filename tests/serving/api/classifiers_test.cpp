#include <set>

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

TEST_F(Api, AClassifiersFirstClassAgreesWithTheVerdict) {
  std::set<std::string> verdicts;
  for (const std::string text :
       {"1 2 3 4 1 2 3 4", "1 2 3 4 1 2 b", "1 2 3 b c", "1 2 b c", "1 b", "1 b !", "! ? 1 2", "b c ! ?",
        "1 2 x y", "b c d x y z", "x y z", "the quick brown fox"}) {
    const Json decision = decide(text);
    verdicts.insert(decision["verdict"].get<std::string>());
    const Json classes = call("POST /predict", Json{{"inputs", text}}.dump());
    EXPECT_EQ(classes[0]["label"], decision["route"].is_null() ? Json("out_of_scope") : decision["route"])
        << text;
    if (decision["route"].is_null() || decision["certainty"] < 0.51) continue;
    EXPECT_NEAR(classes[0]["score"].get<double>(), decision["certainty"].get<double>(), 1e-5) << text;
  }
  EXPECT_GT(verdicts.size(), 1);
}

}  // namespace
}  // namespace turnout::serving
