#include "data/rows.h"
#include "data/workbook.h"

namespace turnout::data {
namespace {

using namespace test;

// "text: model score cost" for each outcome, with -1 for no cost.
Strings outcomes_in(std::string_view bytes, const ReadOptions& options = {}) {
  Strings found;
  for (const Example& example : read(bytes, options).examples) {
    for (const ModelOutcome& outcome : example.outcomes) {
      found.push_back(fmt::format("{}: {} {:g} {:g}", example.request.messages.back().content, outcome.model,
                                  outcome.score, outcome.cost.value_or(-1)));
    }
  }
  return found;
}

TEST(OutcomeRows, AreTheSameInEveryForm) {
  const Strings forms{
      R"({"text": "hi", "scores": {"a": 1, "b": 0, "c": null}, "costs": {"a": 0.5, "b": 2}})",
      R"({"messages": [{"role": "user", "content": "hi"}], "scores": {"a": true, "b": 0}, "costs": {"a": 0.5, "b": 2}})",
      R"([{"prompt": "hi", "model": "a", "pass": true, "cost": 0.5},
          {"prompt": "hi", "model": "b", "pass": false, "cost": 2}])",
      R"({"text": ["hi", "hi"], "model": ["a", "b"], "score": [1, 0], "cost": [0.5, 2]})",
      "- {text: hi, model: a, score: 1, cost: 0.5}\n- {text: hi, model: b, score: no, cost: 2}\n",
      "prompt,model,cost_usd,thumbs\nhi,a,$0.5,up\nhi,b,2,-1\n",
      "Calls of March\nPrompt;Route;Model name;Cost (USD);Outcome\nhi;x;a;0,5;Pass\nhi;y;b;2;\U0001F44E\n",
      "text,scores.a,scores.b,costs.a,costs.b\nhi,1,0,0.5,2\n",
      "text\tscores\tcosts\nhi\t{\"a\": 1, \"b\": 0}\t{\"a\": 0.5, \"b\": 2}\n",
      R"(messages,model,score,cost
"[{""role"": ""user"", ""content"": ""hi""}]",a,1,0.5
"[{""role"": ""user"", ""content"": ""hi""}]",b,0,2)",
      workbook({{"Notes", row({"see the log"})},
                {"Log", row({"text", "model", "score", "cost"}) + row({"hi", "a", "1", "0.5"}) +
                            row({"hi", "b", "0", "2"})}})};
  for (const std::string& form : forms)
    EXPECT_EQ(outcomes_in(form), (Strings{"hi: a 1 0.5", "hi: b 0 2"})) << form;
  EXPECT_EQ(outcomes_in("body,model,score\nhi,a,0.25\n", {.text_column = "body"}), Strings{"hi: a 0.25 -1"});
}

TEST(OutcomeRows, SkipCallsWithoutAScoreOrAText) {
  const Dataset dataset = read(R"({"text": "unrated", "model": "a", "cost": 1}
{"text": null, "model": "a", "cost": 1, "score": 1}
{"text": "rated", "model": "b", "cost": 1, "score": 1, "probability": 0.05}
)");
  ASSERT_EQ(dataset.examples.size(), 1);
  EXPECT_EQ(dataset.examples[0].outcomes, (std::vector<ModelOutcome>{{"b", 1, 1, 0.05}}));
  EXPECT_EQ(dataset.sources[0].outcomes, 1);
  EXPECT_EQ(dataset.sources[0].negatives, 0);
  expect_notes(dataset, {"has no score", "has no text (line 2)"});
  EXPECT_THAT(error_of([&] { to_text(dataset, DataFormat::kCsv); }), testing::HasSubstr("has outcomes"));
}

TEST(OutcomeRows, LeaveLabelledRowsAlone) {
  EXPECT_EQ(rows_of(read("text,label,model,score,cost\nhi,x,a,1,2\n")), Strings{"x: hi"});
  EXPECT_EQ(rows_of(read("text,intent,model,score\nhi,x,a,1\n")), Strings{"x: hi"});
  EXPECT_EQ(rows_of(read("text,model,score,cost\nhi,a,1,2\n", {.label_column = "model"})), Strings{"a: hi"});
}

TEST(OutcomeRows, NameTheHeadersThatAreAccepted) {
  for (const std::string header : {"prompt,model,user_vote,cost", "user_prompt,deployment,user_vote,usd"}) {
    EXPECT_THAT(error_of([&] { read(header + "\nhow are you,a,up,0.1\nwhat is new,b,down,0.2\n"); }),
                testing::ContainsRegex("model_name.*thumb.*cost_usd"));
  }
}

TEST(OutcomeRows, RefuseWhatIsOutOfRange) {
  const std::string header = "text,model,score,cost,probability\n";
  expect_refusal(header + "hi,a,4,1,\n", "in:2: the score of 'a' is '4'; make it a number from 0 to 1");
  expect_refusal(header + "hi,a,meh,1,\n", "in:2: the score of 'a' is 'meh'");
  expect_refusal(header + "hi,a,1,-1,\n", "in:2: the cost of 'a' is '-1'");
  expect_refusal(header + "hi,a,1,\"1,200\",\n", "in:2: the cost of 'a' is '1,200'");
  expect_refusal(header + "hi,a,1,1,0\n", "in:2: the probability is '0'");
  expect_refusal(header + "hi,,1,1,\n", "in:2: has a score and no model");
  expect_refusal(header + "hi, there,a,1,1,0.5\n", "in:2: has 6 cells, and the header has 5");
  expect_refusal(header + "hi,a,,1,\n", "in: has no examples; skipped a row that has no score");
  expect_refusal(R"({"text": "hi", "scores": [1, 0]})", R"(in:1: "scores" is a list)");
  expect_refusal(R"({"text": "hi", "scores": {"a": 1, "a": 0}})", "has 'a' twice");
  expect_refusal("{\"text\": \"hi\", \"scores\": {\"a\": 1}}\n{\"text\": \"ho\", \"label\": \"x\"}\n",
                 "in:2: has a label, and the rows before it have outcomes");
}

}  // namespace
}  // namespace turnout::data
