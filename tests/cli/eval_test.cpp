#include "base/json.h"
#include "cli/mistakes_csv.h"
#include "cli/program.h"

namespace turnout::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using Eval = Program;

TEST_F(Eval, ScoresKnownMistakes) {
  train(bert_);
  const std::string rows = row(kDigits, "digits") + row(kLetters, "letters") + row(kDigits, "letters") +
                           row(kDigits, "new") + row("", "oos");
  const Result result = turnout({"eval", router_, "-"}, rows);
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out,
              AllOf(ContainsRegex("\naccuracy +50.0%  95% interval 0.0% to 100.0%"),
                    ContainsRegex("macro F1 +38.9%"), ContainsRegex("top-3 +75.0%"),
                    ContainsRegex("wrongly routed +0.0%  0 of 1"), HasSubstr("1  letters -> digits")));
  EXPECT_THAT(result.err, HasSubstr("count as wrong: 'new'"));
  EXPECT_EQ(Json::parse(turnout({"eval", router_, "-", "--json"}, rows).out).at("accuracy"), 0.5);
}

TEST_F(Eval, ScoresVerdictsAndWritesTheWrongRows) {
  train(bert_);
  const std::string rows = row("1 2 3 4 5 6 7", "digits") + "\n" + row(kDigits, "letters") +
                           row("", "marks") + row(kLetters, "oos") + row("", "oos");
  const std::string table = folder_ / "errors.csv";
  const Result result = turnout({"eval", router_, "-", "--json", "--errors", table}, rows);
  EXPECT_THAT(lines_of(result.err), ElementsAre(HasSubstr("trained on 1 of the 5 examples")));
  const Json scores = Json::parse(result.out);
  EXPECT_EQ(scores.at("also_in_training"), 1);
  EXPECT_EQ(scores.at("rejected"), 1);
  EXPECT_EQ(scores.at("rejected_rate"), 1.0 / 3);
  EXPECT_EQ(scores.at("negatives_routed_rate"), 0.5);
  EXPECT_EQ(scores.at("routed_error"), 2.0 / 3);
  EXPECT_EQ(scores.at("risk_curve").back().at("routed"), 2.0 / 3);
  EXPECT_EQ(scores.at("routes").at(1), Json::parse(R"({"route": "letters", "examples": 1, "predicted": 0,
                                                       "precision": null, "recall": 0, "f1": 0})"));
  EXPECT_THAT(
      lines_of(read_file(table)),
      ElementsAre(
          HasSubstr("file,line,"), StartsWith(R"("stdin",3,wrong_route,"letters","digits",routed,)"),
          StartsWith(R"("stdin",4,rejected,"marks",,out_of_scope,)"),
          AllOf(StartsWith(R"("stdin",5,wrongly_routed,"out_of_scope","letters",)"), HasSubstr(kLetters))));
  EXPECT_THAT(turnout({"eval", router_, "-"}, rows).out,
              AllOf(ContainsRegex("\nrejected +33.3%  1 of 3"), ContainsRegex("\nrouted error +66.7%  of 3"),
                    ContainsRegex("\nerror among routed.* 66.7%\n"),
                    ContainsRegex("\n +50.0% +100.0% +1  digits\n")));

  const Json one_sided = Json::parse(turnout({"eval", router_, "-", "--json"}, row("", "oos")).out);
  for (const char* score : {"scope_auroc", "calibration_error", "routed_error", "rejected_rate"}) {
    EXPECT_EQ(one_sided.at(score), nullptr) << score;
  }
  const std::string apart = row(kDigits, "digits") + row("", "oos");
  EXPECT_THAT(turnout({"eval", router_, "-"}, apart).out, ContainsRegex("\nout-of-scope AUROC +100.0%\n"));
}

TEST_F(Eval, ListsOnlyTheWorstOfManyRoutes) {
  train(bert_);
  std::string rows = row(kDigits, "digits");
  for (int i = 0; i < 40; ++i) rows += row(kDigits, "new" + std::to_string(i));
  const std::string readable = turnout({"eval", router_, "-"}, rows).out;
  EXPECT_THAT(readable, AllOf(HasSubstr("the worst 10 of 41 routes"), Not(HasSubstr("1  digits\n"))));
  EXPECT_LT(lines_of(readable).size(), 40U);
  EXPECT_EQ(Json::parse(turnout({"eval", router_, "-", "--json"}, rows).out).at("routes").size(), 41U);
}

TEST(MistakesCsv, TextIsQuotedAndNeverAFormula) {
  const TempDir folder;
  const Mistake mistake{.decision = {"@b", Verdict::kRouted, 0.5, 1, {{"@b", 0.5}}, 1, false, 0, ""}};
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"café, \"au\"\r\nlait - 1+1", "café, \"\"au\"\"\nlait - 1+1"},
      {"=1+1", "'=1+1"},
      {"  -1+1", "'  -1+1"},
      {"\uFF1D1+1", "'\uFF1D1+1"},
      {"\t=1\r=1", "\\t=1\\x0d=1"},
      {"a;=1+1\n+1", "a;'=1+1\n'+1"},
      {std::string(40000, 'a'), std::string(8000, 'a') + "..."}};
  for (const auto& [text, cell] : cases) {
    const Example example{text, "=a", "+data.jsonl", 7};
    cli::write_mistakes_csv(folder / "errors.csv", {&mistake, 1}, {&example, 1});
    EXPECT_EQ(read_file(folder / "errors.csv"),
              "\uFEFFfile,line,mistake,label,first_candidate,verdict,confidence,in_scope,text\r\n"
              R"("'+data.jsonl",7,wrong_route,"'=a","'@b",routed,0.5000,1.0000,")" +
                  cell + "\"\r\n");
  }
}

}  // namespace
}  // namespace turnout::test
