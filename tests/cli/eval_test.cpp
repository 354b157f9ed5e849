#include "base/json.h"
#include "cli/mistakes_csv.h"
#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

using namespace std::string_literals;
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
  EXPECT_THAT(
      result.out,
      AllOf(StartsWith("routed right         50.0%  2 of 4 requests that have a route were sent to it (95% "
                       "interval 15.0% to 85.0%)\nstopped             100.0%  1 of 1 requests of no route"),
            ContainsRegex("\nwrong among routed +50.0%  2 of 4 .*\nbalanced +75.0%"),
            ContainsRegex("\naccuracy +50.0% .*15.0% to 85.0%"), ContainsRegex("macro F1 +38.9%"),
            ContainsRegex("top-3 +75.0%"), HasSubstr("1  letters -> digits")));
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
  EXPECT_EQ(scores.at("routed_right_rate"), 1.0 / 3);
  EXPECT_EQ(scores.at("stopped"), 1);
  EXPECT_EQ(scores.at("wrong_among_routed_rate"), 2.0 / 3);
  EXPECT_EQ(scores.at("balanced"), (1.0 / 3 + 0.5) / 2);
  EXPECT_GT(scores.at("certainty_error"), 0);
  EXPECT_EQ(scores.at("risk_curve").back().at("routed"), 2.0 / 3);
  EXPECT_EQ(scores.at("routes").at(1), Json::parse(R"({"route": "letters", "examples": 1, "predicted": 0,
                                                       "precision": null, "recall": 0, "f1": 0})"));
  EXPECT_THAT(
      lines_of(read_file(table)),
      ElementsAre(
          HasSubstr("file,line,"), StartsWith(R"("stdin",3,wrong_route,"letters","digits",routed,)"),
          StartsWith(R"("stdin",4,rejected,"marks",,out_of_scope,)"),
          AllOf(StartsWith(R"("stdin",5,wrongly_routed,"out_of_scope","letters",)"), HasSubstr(kLetters))));
  EXPECT_THAT(
      turnout({"eval", router_, "-"}, rows).out,
      AllOf(ContainsRegex("\nrejected +33.3%  1 of 3"), ContainsRegex("\nwrong among routed +66.7%  2 of 3"),
            ContainsRegex("\na certainty of .*\nwrong among routed.* 66.7%\n"),
            ContainsRegex("\n +50.0% +100.0% +1  digits\n")));

  const Json one_sided = Json::parse(turnout({"eval", router_, "-", "--json"}, row("", "oos")).out);
  for (const char* score : {"scope_auroc", "calibration_error", "routed_error", "rejected_rate",
                            "routed_right_rate", "wrong_among_routed_high", "balanced"}) {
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

TEST_F(Eval, SplitsTheScoresByFields) {
  train(bert_);
  const auto with = [](const std::string& line, const char* fields) {
    return "{"s + fields + ", " + line.substr(1);
  };
  const std::string rows = with(row(kDigits, "digits"), R"("tier": 10)") +
                           with(row(kDigits, "letters"), R"("tier": 10)") +
                           with(row("", "marks"), R"("tier": 9, "team": "a")") +
                           with(row(kLetters, "oos"), R"("tier": "free")") + row(kLetters, "letters");
  const Json groups =
      Json::parse(
          turnout({"eval", router_, "--by", "tier", "--by", "team", "--by", "tier", "-", "--json"}, rows).out)
          .at("groups");
  Json found;
  for (const Json& group : groups) {
    Json& line = found.emplace_back();
    for (const char* key :
         {"field", "value", "examples", "accuracy", "routed", "rejected", "negatives_routed"}) {
      line.push_back(group.at(key));
    }
  }
  EXPECT_EQ(found, Json::parse(R"([["tier", "9", 1, 0, 0, 1, 0], ["tier", "10", 2, 0.5, 2, 0, 0],
                                   ["tier", "free", 0, null, 0, 0, 1], ["tier", null, 1, 1, 1, 0, 0],
                                   ["team", "a", 1, 0, 0, 1, 0], ["team", null, 3, 0.6666666666666666, 3, 0, 1]])"));
  EXPECT_THAT(
      turnout({"eval", router_, "-", "--by", "tier"}, rows).out,
      AllOf(ContainsRegex("\n +2 +0 +50.0% .9-91. +- +50.0% .9-91. +50.0%  10\n"),
            ContainsRegex("\n +0 +1 +- +0.0% .0-80. +100.0% .20-100. +-  free\n"), HasSubstr("(none)\n")));
  expect_failure(turnout({"eval", router_, "-", "--by", "Tier"}, rows), 1, {"'Tier'", "label, team, tier"});
}

TEST_F(Eval, WritesAReportThatEscapesTheData) {
  train(bert_);
  const std::string page = folder_ / "scores.html";
  const std::string rows = row(kDigits, "digits") + row("<i> 1 2 3 4 5 6", "<b>");
  EXPECT_EQ(turnout({"eval", router_, "-", "--by", "label", "--report", page}, rows).status, 0);
  EXPECT_THAT(
      read_file(page),
      AllOf(HasSubstr("<dt>accuracy</dt><dd>50.0%"), HasSubstr("<dt>routed right</dt><dd>50.0%"),
            HasSubstr("<title>Reliability of the certainty"), HasSubstr("<title>Risk and coverage"),
            HasSubstr("<h2>By label"), HasSubstr("<td>&#60;i&#62; 1 2 3 4 5 6</td><td>&#60;b&#62;</td>"),
            Not(HasSubstr("<b>"))));
  EXPECT_EQ(turnout({"eval", router_, "-", "--report", page}, row("", "oos")).status, 0);
  EXPECT_THAT(read_file(page),
              AllOf(HasSubstr("1 of 1 requests of no route were not routed"), Not(HasSubstr("accuracy"))));
  expect_failure(turnout({"eval", router_, data_, "--report", page, "--errors", page}), 2, {"its own file"});
}

TEST_F(Eval, AReportNeverReplacesAnInput) {
  train(bert_);
  const std::string other = folder_.write("other.jsonl", "kept");
  for (const char* command : {"eval", "inspect"}) {
    expect_failure(turnout({command, router_, data_, "--report", router_}), 2,
                   {"both an input and the output"});
    expect_failure(turnout({command, router_, "--report", other, data_}), 2, {"named like data"});
  }
  EXPECT_EQ(read_file(other), "kept");
}

using Inspect = Program;

TEST_F(Inspect, PrintsTextOrJsonAndWritesAPage) {
  train(bert_);
  const std::string page = folder_ / "router.html";
  EXPECT_THAT(turnout({"inspect", router_, "--report", page}).out,
              AllOf(ContainsRegex("routes +3: digits, letters, marks\n"),
                    HasSubstr("30 of the 30 stored examples"), HasSubstr("fitted on all of these"),
                    ContainsRegex("What to do next.*\nGeometry\n.*\nquery +1 +[0-9]")));
  EXPECT_THAT(read_file(page),
              AllOf(HasSubstr("<title>After whitening"), HasSubstr("<title>Query projection, layer 1")));

  const Json found = Json::parse(turnout({"inspect", router_, data_, "--sample", "5", "--json"}).out);
  EXPECT_EQ(found.at("method"), "turnout");
  const Json& geometry = found.at("geometry");
  EXPECT_EQ(geometry.at("examples"), 5);
  EXPECT_EQ(geometry.at("fitted_on"), 5);
  EXPECT_GT(geometry.at("after").at("gap"), geometry.at("before").at("gap"));
  EXPECT_EQ(geometry.at("after").at("similarity").size(), 3U);
  expect_failure(turnout({"inspect", router_, "-"}, row(kDigits, "oos")), 1, {"two examples or more"});
}

TEST_F(Inspect, ARouterWithoutTextsNeedsDataForItsGeometry) {
  train(bert_, {"--no-examples"});
  EXPECT_THAT(turnout({"inspect", router_}).out,
              HasSubstr("without its examples' texts; give it labelled data"));
  EXPECT_EQ(Json::parse(turnout({"inspect", router_, "--json"}).out).at("geometry"), nullptr);
  EXPECT_THAT(turnout({"inspect", router_, data_}).out, HasSubstr("30 of the 30 given examples"));
}

TEST(MistakesCsv, TextIsQuotedAndNeverAFormula) {
  const TempDir folder;
  Mistake mistake{.decision = {"@b", Verdict::kRouted, 0.5, 1, {{"@b", 0.5}}, 1, false, 0, ""}};
  mistake.decision.certainty = 0.25;
  mistake.decision.declined = "=c";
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
              "\uFEFFfile,line,mistake,label,first_candidate,verdict,confidence,in_scope,text,certainty,"
              "declined\r\n"
              R"("'+data.jsonl",7,wrong_route,"'=a","'@b",routed,0.5000,1.0000,")" +
                  cell + "\",0.2500,\"'=c\"\r\n");
  }
}

}  // namespace
}  // namespace turnout::cli
