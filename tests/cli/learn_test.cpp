#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using Learn = Program;

TEST_F(Learn, AddsAndRemovesRoutesAndKeepsABundleWhole) {
  const auto model = folder_ / "model";
  std::filesystem::copy(llama_, model);
  train(model, {"--method", "vecstat-cos", "--bundle"});
  std::filesystem::remove_all(model);
  const Result result =
      turnout({"learn", router_, "-", "--remove-route", "marks"}, row("w x y z w x", "late"));
  EXPECT_THAT(result.out, HasSubstr("routes    3; new: late; gone: marks\n")) << result.err;
  EXPECT_THAT(turnout({"route", router_, "x y z w", "--json", "--top-k", "1"}).out,
              HasSubstr(R"([{"route":"late")"));
  expect_failure(turnout({"route", router_, "x", "--allow", "marks"}), 2, {"no such route"});
}

TEST_F(Learn, LeavesFilesAsTheyWereAfterAnError) {
  train(llama_, {"--method", "normstat"});
  const std::string before = read_file(router_);
  expect_failure(turnout({"learn", router_}), 2, {"nothing to learn"});
  expect_failure(turnout({"learn", router_, data_, "--remove-route", "nothing"}), 2, {"no such route"});
  expect_failure(turnout({"learn", router_, data_, "-o", data_}), 2, {"-o"});
  EXPECT_EQ(read_file(router_), before);
  EXPECT_EQ(read_file(data_), training_rows());
}

TEST_F(Learn, CorrectsRenamesRemovesRefitsAndExports) {
  train(fixture("models/mpnet"));
  const Result learned = turnout({"learn", router_, "--text", "=1 2 3", "--route", "a=b", "--rename",
                                  "marks=a=b", "--remove-id", "0", "--refit"});
  EXPECT_THAT(learned.out,
              HasSubstr("routes    3; new: a=b; gone: marks\nexamples  30 (was 30)\nrefit     kept"))
      << learned.err;
  EXPECT_THAT(turnout({"route", router_, "=1 2 3"}).out, StartsWith("a=b "));
  EXPECT_THAT(lines_of(turnout({"export", router_, "--learned"}).out),
              testing::ElementsAre(HasSubstr("origin"),
                                   testing::ContainsRegex(R"(^"'=1 2 3",.*a=b.*"2.*Z","30","correction")")));

  EXPECT_EQ(turnout({"learn", router_, "--text", "=1 2 3", "--route", "oos", "--rename", "a=b=c"}).status, 0);
  for (const char* name : {"all.csv", "all.yaml", "all.jsonl"}) {
    EXPECT_THAT(turnout({"export", router_, "-o", folder_ / name}).out, HasSubstr("30 examples"));
    const std::string scores = turnout({"eval", router_, folder_ / name, "--json"}).out;
    EXPECT_THAT(scores, testing::AllOf(HasSubstr(R"("examples":29,"accuracy":1.0,)"),
                                       HasSubstr(R"("negatives":1,"negatives_routed":0)")));
  }
  EXPECT_EQ(turnout({"learn", router_, "--remove-example", "=1 2 3"}).status, 0);
  EXPECT_THAT(turnout({"export", router_}).out, Not(HasSubstr("=1 2 3")));

  expect_failure(turnout({"learn", router_, "--text", "x"}), 2, {"go together"});
  expect_failure(turnout({"learn", router_, "--rename", "c"}), 2, {"OLD=NEW"});
  expect_failure(turnout({"learn", router_, data_, "--validate", data_}), 2, {"--refit"});
  expect_failure(turnout({"export", router_, "-o", folder_ / "all.xlsx"}), 2, {"xlsx"});
  expect_failure(turnout({"export", router_, "-o", router_, "--format", "csv"}), 2, {"--output"});
}

TEST_F(Learn, ScoresALessonOnTheCheckFile) {
  train(fixture("models/mpnet"));
  const auto check = folder_.write("check.jsonl", row(kDigits, "digits"));
  EXPECT_THAT(turnout({"learn", router_, "--text", kDigits, "--route", "marks", "--check", check}).out,
              testing::AllOf(HasSubstr("; 1 of 1 now routed right\n"), HasSubstr("0 gained and 1 lost\n"),
                             testing::ContainsRegex("wrong among routed +0.0% [^\n]* 100.0% ")));
}

TEST_F(Learn, KnowsTheRoutersOwnRoutesHoweverTheyAreSpelled) {
  train(fixture("models/mpnet"));
  const auto fixes = folder_.write("fixes.csv", "text,label\nw x y z w,Marks\n");
  EXPECT_THAT(turnout({"learn", router_, fixes, folder_.write("parents.yaml", "signs: [marks, digits]")}).out,
              HasSubstr("routes    3\n"));
  EXPECT_THAT(turnout({"learn", router_, "--text", "z", "--route", " MARKS "}).out,
              HasSubstr("routes    3\n"));
  EXPECT_EQ(turnout({"learn", router_, "--rename", "signs=symbols"}).status, 0);
  EXPECT_THAT(turnout({"route", router_, "w x y z w"}).out,
              testing::ContainsRegex("^marks .*part of symbols"));
  EXPECT_THAT(turnout({"eval", router_, fixes, "--json"}).out, HasSubstr(R"("accuracy":1.0,)"));
}

TEST_F(Learn, SeveralAtOnceLoseNothing) {
  train(fixture("models/mpnet"));
  run({"/bin/sh", "-c",
       R"(for i in 1 2 3 4 5 6; do "$0" learn "$1" --text "w $i" --route marks & done; wait)",
       TURNOUT_PROGRAM, router_});
  EXPECT_EQ(lines_of(turnout({"export", router_, "--learned"}).out).size(), 7);
}

TEST_F(Learn, RouteKeepsTheCurrentRouteAndNamesASlipInIt) {
  train(fixture("models/mpnet"));
  EXPECT_THAT(turnout({"route", router_, "", "--current-route", "marks"}).out, StartsWith("marks "));
  const Result result =
      turnout({"route", router_, "--input", "-"}, R"({"text": "", "current_route": "mark"})");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("the current route 'mark' is none"));
}

}  // namespace
}  // namespace turnout::cli
