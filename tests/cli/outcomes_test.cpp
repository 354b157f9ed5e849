#include "base/json.h"
#include "cli/program.h"

namespace turnout::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Outcomes : public Program {
 protected:
  // Only the large model can do letters.
  Outcomes() {
    std::mt19937 random(1);
    std::string log = "prompt,model,cost_usd,thumbs\n";
    for (int i = 0; i < 100; ++i) {
      std::string text;
      for (int word = 0; word < 7; ++word) text += {kRoutes[i % 2].second[random() % 8], ' '};
      log += text + ",large,0.01,up\n";
      log += text + (i % 2 == 0 ? ",small,0.001,up\n" : ",small,0.001,down\n");
    }
    data_ = folder_.write("log.csv", log);
    trained_ = train(bert_, {"--quality", "90%"});
  }

  std::string trained_;
};

TEST_F(Outcomes, TrainsAndRoutesAtEachRowsQuality) {
  EXPECT_THAT(trained_, HasSubstr("200 outcomes of 2 models"));
  EXPECT_THAT(trained_, HasSubstr("At a quality of 0.9, on held-out prompts"));
  const std::string start = std::string(R"({"text": ")") + kLetters + '"';
  const Result result =
      turnout({"route", router_, "--input", "-"},
              start + "}\n" + start + ", \"quality\": 0.3}\n" + start + ", \"quality\": \"high\"}\n");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(lines_of(result.out), testing::ElementsAre(StartsWith("large"), StartsWith("small"),
                                                         HasSubstr(":3: 'high' is no quality")));
  EXPECT_THAT(turnout({"route", router_, kLetters, "--quality", "0.3", "--top-k", "2"}).out,
              testing::ContainsRegex("^small .*, large [0-9.]+% for 0.01"));
  expect_failure(turnout({"route", router_, kLetters, "--quality", "98"}), 2, {"--quality"});
}

TEST_F(Outcomes, EvalShowsTheDialBesideTheBaselines) {
  const Result result = turnout({"eval", router_, data_, "--report", folder_ / "dial.html"});
  for (const char* part : {"the best model alone", "random mix", "length alone", "oracle", "The whole dial",
                           "0.950", "0.900", "flatter"}) {
    EXPECT_THAT(result.out, HasSubstr(part));
    EXPECT_THAT(read_file(folder_ / "dial.html"), HasSubstr(part));
  }
  const Json json = Json::parse(turnout({"eval", router_, data_, "--json", "--quality", "0.3"}).out);
  EXPECT_EQ(json["dial"], 0.3);
  EXPECT_GT(json["shares"]["small"], 0.9);
  expect_failure(turnout({"eval", router_, data_, "--min-accuracy", "0.9"}), 2, {"is a router of outcomes"});
}

TEST_F(Outcomes, OtherCommandsWorkOrSayWhyNot) {
  EXPECT_EQ(Json::parse(turnout({"inspect", router_, "--json"}).out)["outcomes"]["best_model"], "large");
  EXPECT_THAT(turnout({"inspect", router_}).out, HasSubstr("large (the best)"));
  const std::string thrifty = folder_ / "thrifty.router";
  ASSERT_EQ(turnout({"train", data_, "-o", thrifty, "--model", bert_, "--quality", "0.3"}).status, 0);
  EXPECT_THAT(turnout({"diff", router_, thrifty, "--input", data_}).out, HasSubstr("large -> small"));
  expect_failure(turnout({"learn", router_, data_}), 2, {"cannot learn in place", "train it again"});
  expect_failure(turnout({"export", router_}), 2, {"keeps none of its prompts"});
  expect_failure(turnout({"compare", data_, "--model", bert_}), 1, {"log.csv:2: has models' outcomes"});
}

}  // namespace
}  // namespace turnout::test
