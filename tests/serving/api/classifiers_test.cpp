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

TEST_F(Api, AnswersAtAllOfTeisPaths) {
  const std::string body = R"({"inputs": "1 2 3 4", "parameters": {}})";
  for (const char* line : {"POST /", "POST /invocations"}) {
    EXPECT_EQ(call(line, body), call("POST /predict", body));
    EXPECT_EQ(send(line, "{}").json["error_type"], "Validation");
  }
  const Json classes = call("GET /info?router=other")["model_type"]["classifier"];
  const Json best = call("POST /classify", R"({"input": "b c d f f d c b"})")["data"][0];
  const std::vector<double> scores = best["probs"];
  const auto place = std::ranges::max_element(scores) - scores.begin();
  EXPECT_EQ(classes["id2label"].size(), scores.size());
  EXPECT_EQ(classes["id2label"][std::to_string(place)], best["label"]);
  EXPECT_EQ(classes["label2id"]["out_of_scope"], scores.size() - 1);
  for (const char* line : {"GET /health", "GET /ping"}) {
    services->is_full = false;
    EXPECT_EQ(send(line).status, 200);
    services->is_full = true;
    const Reply draining = send(line);
    EXPECT_EQ(draining.status, 503);
    EXPECT_EQ(draining.json["error_type"], "Unhealthy");
  }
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
