#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using Retrain = Program;

TEST_F(Retrain, KeepsWhatWasLearnedUnlessToldOtherwise) {
  const std::string model = fixture("models/mpnet");
  train(model);
  const std::string fresh = read_file(router_);
  turnout({"learn", router_, "--text", kDigits, "--route", "marks"});
  EXPECT_THAT(train(model), HasSubstr("kept      1 row that"));
  EXPECT_THAT(turnout({"route", router_, kDigits}).out, StartsWith("marks "));

  const std::string learned = read_file(router_);
  const std::string other = folder_.write("other.jsonl", row(kDigits, "letters"));
  expect_failure(turnout({"train", data_, other, "-o", router_, "--model", model}), 1,
                 {"other.jsonl:1 says 'letters'", "overwrite"});
  expect_failure(turnout({"learn", folder_.write("fresh", fresh), other, "-o", router_}), 1, {"overwrite"});
  EXPECT_EQ(read_file(router_), learned);
  train(model, {"--overwrite"});
  EXPECT_EQ(read_file(router_), fresh);
}

TEST_F(Retrain, KeepsALearnedGuardUnlessTheCommandLineOverrulesIt) {
  const std::string model = fixture("models/mpnet");
  EXPECT_THAT(train(model), Not(HasSubstr("guarded")));
  turnout({"learn", router_,
           folder_.write("guard.yaml", "routes:\n  - name: marks\n    min_confidence: 0.95\n")});
  EXPECT_THAT(train(model), HasSubstr("guarded   marks (min_confidence 0.95)\n"));
  EXPECT_THAT(turnout({"inspect", router_}).out, testing::ContainsRegex("guarded +1: marks\n"));
  const std::string lower =
      folder_.write("lower.yaml", "routes:\n  - name: marks\n    min_confidence: 0.5\n");
  EXPECT_THAT(train(model, {lower, "--min-confidence", "marks=0.8"}),
              HasSubstr("marks (min_confidence 0.8)"));
  EXPECT_THAT(train(model), HasSubstr("marks (min_confidence 0.8)"));
  EXPECT_THAT(train(model, {"--min-confidence", "marks=0"}), Not(HasSubstr("guarded")));
}

TEST_F(Retrain, SaysWhenTheDataDropsAGuard) {
  const std::string model = fixture("models/mpnet");
  train(model, {"--min-confidence", "marks=0.9"});
  const Strings again{"train", data_, "-o", router_, "--model", model};
  EXPECT_THAT(turnout(again).err, HasSubstr("'marks' is less guarded than its examples were"));
  EXPECT_THAT(turnout(again).err, Not(HasSubstr("guarded")));
}

TEST_F(Retrain, TakesTurnsWithLearn) {
  const std::string model = fixture("models/mpnet");
  train(model);
  run({"/bin/sh", "-c",
       R"(for i in 1 2 3; do "$0" learn "$1" --text "w $i" --route marks & "$0" train "$2" -o "$1" --model "$3" & done; wait)",
       TURNOUT_PROGRAM, router_, data_, model});
  EXPECT_EQ(lines_of(turnout({"export", router_, "--learned"}).out).size(), 4);
}

}  // namespace
}  // namespace turnout::cli
