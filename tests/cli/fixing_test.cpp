#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Fixing : public Program {
 protected:
  void SetUp() override { train(bert_); }

  std::string test_ = folder_.write("test.jsonl", row(kDigits, "digits") + row(kLetters, "letters") + "\n" +
                                                      row("2 3 4 5 6 7 8", "digits") + row(kDigits, "marks"));
};

TEST_F(Fixing, InspectNamesTheLineOfAMislabel) {
  const std::string data = folder_.write("noisy.jsonl", training_rows() + row(kDigits, "letters"));
  const std::string page = folder_ / "page.html";
  EXPECT_THAT(
      turnout({"inspect", router_, data, "--report", page}).out,
      AllOf(HasSubstr("Likely mislabels: 1\n"), ContainsRegex("noisy.jsonl:31 +letters +digits +8 7 6")));
  EXPECT_THAT(read_file(page), HasSubstr("noisy.jsonl:31"));
  EXPECT_THAT(turnout({"inspect", router_, data, "--json"}).out,
              HasSubstr(R"("line":31,"label":"letters","suggested":"digits")"));
  EXPECT_THAT(turnout({"inspect", router_, data, "--json", "--no-advice"}).out,
              HasSubstr(R"("advice":null)"));
}

TEST_F(Fixing, EveryCommandReadsAChatExport) {
  const std::string log = folder_.write("chats.csv", std::string("sender,words\ncustomer,") + kDigits +
                                                         "\nagent,hello\ncustomer," + kLetters + "\n");
  const Result routed = turnout({"route", router_, "--input", log, "--text-column", "words", "--json"});
  EXPECT_THAT(lines_of(routed.out),
              testing::ElementsAre(HasSubstr(R"("route":"digits")"),
                                   R"({"skipped":{"reason":"not the customer's","line":3}})",
                                   HasSubstr(R"("route":"letters")")));
  EXPECT_THAT(routed.err, HasSubstr("chats.csv: CSV; text in 'words'; the customer's rows by 'sender'"));
  const std::string ours = folder_.write("ours.jsonl", routed.out);
  EXPECT_THAT(turnout({"diff", ours, router_, "--input", log, "--text-column", "words", "--json"}).out,
              AllOf(HasSubstr(R"("requests":2,)"), HasSubstr(R"("changes":[])")));
  EXPECT_THAT(turnout({"inspect", router_, test_, "--traffic", log, "--text-column", "words", "--json"}).out,
              HasSubstr(R"("total":2,)"));
  expect_failure(turnout({"route", router_, "--input", log}), 1, {"'sender' and 'words'", "--text-column"});
}

TEST_F(Fixing, ProposedRoutesCanBeTrainedOn) {
  const std::string groups = folder_ / "groups.jsonl";
  const std::string traffic = "w w w w w\nw w w w x\nw w w w w w\nw w w w w w w\n1 2 3 4 5 6 7\n";
  const Result result = turnout({"inspect", router_, "--traffic", "-", "--groups", groups}, traffic);
  EXPECT_THAT(result.out,
              AllOf(HasSubstr("1 routed, 0 ambiguous, 4 rejected"), HasSubstr("Proposed routes: 1\n")));
  train(bert_, {groups});
  EXPECT_THAT(turnout({"route", router_, "w w w w w x"}).out, StartsWith("new_route"));
  expect_failure(turnout({"inspect", router_, "--traffic", test_, "--groups", test_}), 2, {"both an input"});
  expect_failure(turnout({"inspect", router_, "--groups", groups}), 2, {"--traffic"});
}

TEST_F(Fixing, DiffListsMovesAndGatesThem) {
  std::string renamed = training_rows();
  for (std::size_t at = 0; (at = renamed.find("letters")) != std::string::npos;)
    renamed.replace(at, 7, "words");
  const std::string after = folder_ / "after.router";
  ASSERT_EQ(turnout({"train", "-", "-o", after, "--model", bert_}, renamed).status, 0);
  const Result result = turnout({"diff", router_, after, "--input", test_, "--max-changed", "20%"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, AllOf(ContainsRegex("^ +before .*\nrouted right +75.0% [^\n]* 50.0% "),
                                HasSubstr("1 of 4 requests changed route (25.0%).\nGains: 0"),
                                HasSubstr("Losses: 1 (1 broken"),
                                ContainsRegex("test.jsonl:2 +broken +letters -> words +k j h")));
  EXPECT_EQ(result.err, "turnout: --max-changed: 1 of 4 requests changed route (25%), above 20%\n");
  EXPECT_EQ(turnout({"diff", router_, after, "--input", test_, "--max-changed", "0.25"}).status, 0);
  EXPECT_THAT(turnout({"diff", after, router_, "--input", "-", "--json"}, kLetters).out,
              HasSubstr(R"("moves":[{"from":"words","to":"letters","requests":1,"fixed":0,"broken":0,)"));
  expect_failure(turnout({"diff", router_, after, "--input", "-", "--max-changed", "1"}), 1, {"no requests"});
  expect_failure(turnout({"diff", router_, after}), 2, {"--input"});
}

TEST_F(Fixing, ALogIsABaseline) {
  const std::string ours =
      folder_.write("ours.jsonl", turnout({"route", router_, "--input", test_, "--json"}).out);
  EXPECT_EQ(turnout({"diff", ours, router_, "--input", test_, "--max-changed", "0"}).status, 0);
  expect_failure(turnout({"diff", ours, router_, "--input", "-"}, kDigits), 1, {"no request on line 2"});

  const std::string theirs =
      folder_.write("theirs.jsonl", R"({"input": "k j h g f d c", "teacher": "digits"})");
  EXPECT_THAT(turnout({"diff", theirs, router_}).out, HasSubstr("digits -> letters"));
  EXPECT_THAT(turnout({"diff", theirs, router_, "--input", test_, "--max-changed", "50%"}).err,
              HasSubstr("4 of 4 requests changed route or lack a logged decision"));
  EXPECT_THAT(turnout({"eval", router_, test_, "--baseline", theirs}).out,
              AllOf(ContainsRegex("\naccuracy +75.0%"), HasSubstr("Gains: 1 (1 fixed")));
  EXPECT_THAT(turnout({"eval", router_, test_, "--baseline", router_, "--json"}).out,
              HasSubstr(R"(,"baseline":{"requests":4,"changed":0,)"));
  EXPECT_THAT(turnout({"eval", router_, "--baseline", theirs}).out, ContainsRegex("\naccuracy +0.0%"));
}

TEST_F(Fixing, EvalGatesWhatUsersGet) {
  const std::string rows = read_file(test_) + row(kLetters, "oos") + row("", "oos");
  const auto gated = [&](const char* right, const char* stopped, const char* wrong) {
    return turnout({"eval", router_, "-", "--min-routed-right", right, "--min-stopped", stopped,
                    "--max-wrong-among-routed", wrong},
                   rows);
  };
  EXPECT_EQ(gated("75%", "50%", "40%").status, 0);
  const Result result = gated("76%", "51%", "39%");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("routed right is 75%, below 76%"), HasSubstr("stopped is 50%, below 51%"),
                    HasSubstr("wrong among routed is 40%, above 39%")));
  EXPECT_THAT(turnout({"eval", router_, test_, "--min-stopped", "0"}).err, HasSubstr("nothing to measure"));
  EXPECT_EQ(turnout({"eval", router_, "-", "--max-wrong-among-routed", "1"}, row("", "marks")).status, 1);
}

TEST_F(Fixing, EvalGatesNameWhatFellShort) {
  EXPECT_EQ(turnout({"eval", router_, test_, "--min-accuracy", "75%"}).status, 0);
  const Result result =
      turnout({"eval", router_, test_, "--min-accuracy", "0.8", "--min-route-recall", "0.5"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("75.0%"));
  EXPECT_THAT(result.err, AllOf(HasSubstr("the accuracy is 75%, below 80%"), Not(HasSubstr("'digits'")),
                                EndsWith("1 route is below 50%: 'marks' (0.0% of 1)\n")));
  for (const char* gate : {"--min-routed-right", "--min-accuracy", "--min-route-recall"}) {
    const Result empty = turnout({"eval", router_, "-", gate, "0"}, row(kDigits, "oos"));
    EXPECT_EQ(empty.status, 1);
    EXPECT_THAT(empty.err, HasSubstr("nothing to measure"));
    expect_failure(turnout({"eval", router_, test_, gate, "90"}), 2, {gate, "not a share"});
  }
}

}  // namespace
}  // namespace turnout::cli
