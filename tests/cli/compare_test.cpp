#include <atomic>

#include "base/json.h"
#include "cli/program.h"
#include "support/mock_server.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::ElementsAre;
using testing::HasSubstr;

class Compare : public Program {
 protected:
  Result compare(Strings arguments) {
    arguments.insert(arguments.begin(), {"compare", data_, "--model", llama_, "--timed", "1"});
    return turnout(arguments);
  }
};

TEST_F(Compare, ASweptSettingGoesToTheMethodsThatHaveIt) {
  const Result result =
      compare({"--method", "latentgate,normstat", "--sweep", "k=2,4", "--set", "layer=1", "--also",
               "method=latentgate,transform=none", "--json", "--report", folder_ / "page.html"});
  ASSERT_EQ(result.status, 0) << result.err;
  const Json json = Json::parse(result.out);
  Strings names;
  for (const Json& contender : json["contenders"]) names.push_back(contender["name"]);
  EXPECT_THAT(names,
              ElementsAre("latentgate k=2", "latentgate k=4", "normstat", "latentgate transform=none"));
  EXPECT_EQ(json["contenders"][1]["parameters"], (4 + 1) * 3);
  EXPECT_EQ(json["contenders"][3]["settings"]["layer"], "1");
  EXPECT_THAT(read_file(folder_ / "page.html"), HasSubstr("held out: accuracy by k"));
}

TEST_F(Compare, PrintsMeansDeviationsAndRecall) {
  const Result result = compare({"--method", "cosine-examples", "--test", data_});
  EXPECT_THAT(result.out, testing::ContainsRegex("cosine-examples +100.0 ± 0.0\n"));
  EXPECT_THAT(result.out, testing::ContainsRegex("contender +digits +letters +marks\n"));
  EXPECT_THAT(result.err, HasSubstr("data: some of its examples were also trained on"));
}

TEST_F(Compare, ScoresASetOfNegativesAndWarnsOfUnknownLabels) {
  const std::string negatives = folder_.write("negatives.jsonl", row("q w x y z", "oos"));
  const std::string unknown = folder_.write("unknown.jsonl", row("q w x y z", "late"));
  const Result result =
      compare({"--method", "cosine-centroids", "--test", negatives, "--test", unknown, "--json"});
  const Json scores = Json::parse(result.out)["contenders"][0]["tests"][0];
  EXPECT_EQ(scores["negatives_routed_rate"]["seeds"], 3);
  EXPECT_FALSE(scores.contains("accuracy"));
  EXPECT_THAT(result.err, HasSubstr("unknown: the training data lacks routes such as 'late'"));
}

TEST_F(Compare, AsksAnLlmEachQuestionOnceAndOutlivesAFailedCall) {
  std::atomic<int> calls = 0;
  const MockServer server([&](const MockRequest& request) {
    EXPECT_EQ(Json::parse(request.body)["model"], "big");
    if (++calls == 2) return MockReply{.status = 400};
    return MockReply{
        .body =
            R"({"choices": [{"message": {"content": "digits"}}], "usage": {"prompt_tokens": 50, "completion_tokens": 2}})"};
  });
  const std::string test = folder_.write(
      "test.jsonl", row("1", "digits") + row("2", "digits") + row("3", "digits") + row("b", "letters"));
  const Result result = compare({"--method", "llm,normstat", "--layers", "1", "--llm-model", "big", "--set",
                                 "url=" + server.url(), "--test", test, "--input-price", "2",
                                 "--output-price", "10", "--json"});
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(calls, 4);
  const Json llm = Json::parse(result.out)["contenders"][0];
  EXPECT_EQ(llm["tests"][0]["accuracy"]["mean"], 0.5);
  EXPECT_EQ(llm["cost_per_million"], 120);
  EXPECT_THAT(result.err, HasSubstr("1 of 4 calls failed"));
}

TEST_F(Compare, RefusesBadFlags) {
  expect_failure(compare({"--method", "normstat", "--sweep", "k=2,4"}), 2, {"has the setting 'k'"});
  expect_failure(compare({"--sweep", "k"}), 2, {"has no values"});
  expect_failure(compare({"--layers", "1,"}), 2, {"empty"});
  expect_failure(compare({"--layers", "1,x"}), 2, {"layers", "'x'"});
  expect_failure(compare({"--sweep", "k=2,4", "--set", "k=3"}), 2, {"given twice"});
  expect_failure(compare({"--also", "method=normstat,k=3"}), 2, {"has no setting 'k'"});
  expect_failure(compare({"--core-price", "free"}), 2, {"--core-price"});
  expect_failure(compare({"--report", data_}), 2, {"--report"});
}

}  // namespace
}  // namespace turnout::cli
