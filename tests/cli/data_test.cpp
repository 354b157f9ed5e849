#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::HasSubstr;

using Data = Program;

TEST_F(Data, ADryRunShowsWhatWasReadAndNeedsNoModel) {
  const Result result = turnout(
      {"train", "-", "--dry-run", "--label-column", "team", "--model", "no/model", "--validate", data_},
      "Export\nQuery;Team;parent\npay;bills;bank\nrefund;Bills;\nfly;air;\njoke;oos;\n");
  EXPECT_EQ(result.out,
            "read      stdin: CSV (semicolons); 3 examples of 2 routes, and 1 of no route\n"
            "            a row for each example; text in 'Query', label in 'Team'; also 'parent'\n"
            "validate  " +
                data_ +
                ": JSON Lines; 30 examples of 3 routes\n\n"
                "examples  route\n"
                "       1  air\n"
                "       2  bills  parent bank\n"
                "       1  (no route)\n"
                "       4  in all, for 2 routes\n");
  EXPECT_EQ(result.err,
            "turnout: stdin: skipped a row above the header (line 1)\n"
            "turnout: stdin: merged the label 'Bills' into 'bills'\n");
}

TEST_F(Data, ATableGivesTheSameRouterAsJsonLines) {
  const auto version = [&] {
    const std::string decision = turnout({"route", router_, kDigits, "--json"}).out;
    return decision.substr(decision.find("router_version"));
  };
  folder_.write("data.jsonl", row("1 2", "digits") + row("3 4", "digits") + row("b c", "letters"));
  train(bert_);
  const std::string expected = version();
  data_ = folder_.write("in/table.csv", "Intent;Example 1;Example 2\r\ndigits;1 2;3 4\r\nletters;b c;\r\n")
              .parent_path();
  EXPECT_THAT(train(bert_), HasSubstr("table.csv: CSV (semicolons); 3 examples of 2 routes"));
  EXPECT_EQ(version(), expected);
}

TEST_F(Data, NoOutputReplacesOrJoinsTheData) {
  train(bert_);
  const std::string table = folder_.write("in/a.csv", "text,label\n1 2,letters");
  const std::string routes = folder_.write("routes.yaml", "precious");
  expect_failure(turnout({"train", data_, "-o", routes}), 2, {"looks like data"});
  expect_failure(turnout({"compare", "--report", routes, data_}), 2, {"named like data"});
  expect_failure(turnout({"eval", router_, "--errors", table, data_}), 2, {"named like data"});
  expect_failure(turnout({"eval", router_, folder_ / "in", "--errors", folder_ / "in/errors.csv"}), 2,
                 {"would be read as data"});
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(turnout({"eval", router_, table, "--errors", folder_ / "errors.csv"}).status, 0);
}

TEST_F(Data, HarnessTagsAreChecked) {
  const auto dry_run = [&](const char* first, const char* second) {
    return turnout({"train", data_, "--dry-run", "--harness-tag", first, "--harness-tag", second});
  };
  EXPECT_EQ(dry_run("note", "context").status, 0);
  expect_failure(dry_run("note", "<b>"), 2, {"one bare name"});
  expect_failure(dry_run("none", "note"), 2, {"none cannot go with another"});
  expect_failure(dry_run("note", "none"), 2, {"none cannot go with another"});
}

}  // namespace
}  // namespace turnout::cli
