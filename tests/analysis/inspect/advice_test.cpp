#include "turnout/advice.h"

#include <algorithm>
#include <set>

#include "analysis/traffic/clusters.h"
#include "analysis/traffic/drift.h"
#include "analysis/traffic/route_names.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/difference.h"
#include "turnout/learning.h"

namespace turnout::analysis {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

const Router& toy_router() {
  static const Router router =
      Router::train(test::toy_examples(10, 1), {.model = test::fixture("models/bert")});
  return router;
}

std::vector<Example> toy_route(const char* characters, const char* route, int count) {
  std::mt19937 random(5);
  std::vector<Example> examples(count);
  for (Example& example : examples) example = {test::toy_text(characters, random), route};
  return examples;
}

TEST(Advice, CleanExamplesNeedNothing) {
  const Advice advice = advise(toy_router());
  EXPECT_EQ(advice.checked, 30U);
  EXPECT_THAT(advice.next_steps, IsEmpty());
  EXPECT_THAT(to_text(advice), HasSubstr("nothing needs fixing"));
}

TEST(Advice, CopiesOfAMislabelDoNotVouchForOneAnother) {
  std::vector<Example> examples = test::toy_examples(20, 2);
  examples[0].route = "letters";
  examples.insert(examples.end(), 3, examples[0]);
  examples.push_back({" ", "digits"});
  const Advice advice = advise(toy_router(), examples);
  ASSERT_EQ(advice.mislabels.size(), 4U);
  EXPECT_EQ(advice.mislabels[3].example.request, examples[0].request);
  EXPECT_EQ(advice.mislabels[3].suggested, "digits");
  EXPECT_THAT(advice.overlaps, IsEmpty());
  std::ranges::reverse(examples);
  EXPECT_EQ(to_json(advise(toy_router(), examples)), to_json(advice));
  EXPECT_EQ(advise(toy_router(), test::toy_examples(20, 2), {.most_checked = 15}).checked, 15U);
}

TEST(Advice, TwoRoutesOfOneMeaningOverlap) {
  std::vector<Example> examples = test::toy_examples(20, 2);
  std::ranges::copy(toy_route("1234", "numbers", 20), std::back_inserter(examples));
  const Advice advice = advise(toy_router(), examples);
  ASSERT_EQ(advice.overlaps.size(), 1U);
  EXPECT_EQ(advice.overlaps[0].examples, 40U);
  EXPECT_THAT(advice.mislabels, IsEmpty());
  EXPECT_THAT(advice.next_steps,
              Contains(HasSubstr("merge them if they mean the same: 'digits' and 'numbers'")));
}

TEST(Advice, TooFewExamplesAreCountedButNotChecked) {
  const std::vector<Example> examples = {
      {"B  c?", "letters"}, {"b c", "letters"}, {"b c.", std::nullopt}, {"1 2", "digits"}, {"2 1", "digits"}};
  const Advice advice = advise(toy_router(), examples);
  EXPECT_EQ(advice.checked, 0U);
  ASSERT_EQ(advice.conflicts.size(), 1U);
  EXPECT_EQ(advice.conflicts[0].examples.size(), 3U);
  EXPECT_THAT(advice.thin_routes,
              ElementsAre(FieldsAre("marks", 0, 5), FieldsAre("letters", 1, 5), FieldsAre("digits", 2, 5)));
  EXPECT_THAT(advice.next_steps, Contains(HasSubstr("5 to 'marks', 4 to 'letters', 3 to 'digits'")));
}

TEST(Clusters, JoinByTheMeanCosine) {
  // 2 is near 1, but its mean with 0 and 1 is 0.4.
  routing::Matrix cosines(0, 4);
  for (const std::vector<float>& row :
       {std::vector{1.F, .9F, 0.F, 0.F}, {.9F, 1.F, .8F, 0.F}, {0.F, .8F, 1.F, .1F}, {0.F, 0.F, .1F, 1.F}}) {
    cosines.append_row(row);
  }
  EXPECT_THAT(cluster(cosines, 0.45F),
              UnorderedElementsAre(ElementsAre(0, 1), ElementsAre(2), ElementsAre(3)));
  EXPECT_THAT(cluster(cosines, 0.35F), UnorderedElementsAre(ElementsAre(1, 0, 2), ElementsAre(3)));
  EXPECT_EQ(cluster(routing::Matrix(5, 5), 0).size(), 1U);
}

TEST(RouteNames, ComeFromTellingWordsAndAreFree) {
  std::vector<ProposedRoute> proposals(2);
  proposals[0].texts = {"Book a flight today", "can you book my flight?", "flight to Oslo today"};
  proposals[1].texts = {"1 2", "?"};
  std::vector<std::string_view> background(20, "weather today");
  background.insert(background.end(), proposals[0].texts.begin(), proposals[0].texts.end());
  name_proposals(proposals, background, std::vector<std::string>{"New_Route"});
  EXPECT_EQ(proposals[0].name, "book_flight");
  EXPECT_EQ(proposals[1].name, "new_route_2");
}

TEST(Drift, MustBeBeyondChanceAndLarge) {
  const auto rejection = [](std::size_t held_out, std::size_t rejected, std::size_t requests) {
    TrafficReport report;
    report.requests = requests;
    report.rejected = rejected;
    judge_rejection(held_out, report);
    return report.rejection_drifted;
  };
  EXPECT_TRUE(rejection(1500, 100, 1000));
  EXPECT_FALSE(rejection(1500, 2, 20));
  EXPECT_FALSE(rejection(50, 100, 1000));
  EXPECT_FALSE(rejection(0, 1000, 1000));

  const auto mix = [](RouteCounts a, RouteCounts b) {
    TrafficReport report;
    judge_mix({{"a", a}, {"b", b}}, report);
    return report;
  };
  EXPECT_TRUE(mix({100, 900}, {100, 100}).mix_drifted);
  EXPECT_DOUBLE_EQ(*mix({100, 900}, {100, 100}).mix_distance, 0.4);
  EXPECT_FALSE(mix({3, 700}, {3, 300}).mix_drifted);
  EXPECT_FALSE(mix({1e5, 53e3}, {1e5, 47e3}).mix_drifted);
  EXPECT_EQ(mix({0, 9}, {0, 1}).mix_distance, std::nullopt);
}

TEST(Traffic, IsSampledFromTheWholeFile) {
  const test::TempDir folder;
  std::string lines = "\n{\"text\": 3}\n";
  for (int i = 0; i < 1000; ++i) lines += R"({"text": ")" + std::to_string(i) + "\"}\n";
  const Traffic traffic = read_traffic(folder.write("t.jsonl", lines), 100);
  EXPECT_EQ(traffic.total, 1000U);
  EXPECT_EQ(traffic.bad_rows, 1U);
  ASSERT_EQ(traffic.requests.size(), 100U);
  const auto is_late = [](const Request& request) { return std::stoi(request.messages[0].content) >= 500; };
  EXPECT_NEAR(std::ranges::count_if(traffic.requests, is_late), 50, 15);
  EXPECT_THAT(test::error_of([&] { read_traffic(folder.write("e.txt", "\n")); }),
              HasSubstr("has no requests"));
}

TEST(Traffic, ANewKindOfRequestIsDriftAndAProposal) {
  Traffic traffic{test::toy_requests(30, 3)};
  const TrafficReport usual = survey(toy_router(), traffic);
  EXPECT_FALSE(usual.drifted());
  EXPECT_THAT(usual.proposals, IsEmpty());

  std::set<std::string> added;
  for (const Example& example : toy_route("wxyz", "", 400)) {
    traffic.requests.push_back(example.request);
    added.insert(example.request.messages[0].content);
  }
  const TrafficReport report = survey(toy_router(), traffic);
  EXPECT_TRUE(report.rejection_drifted);
  ASSERT_EQ(report.proposals.size(), 1U);
  EXPECT_GT(report.proposals[0].requests, 9 * report.ungrouped);
  EXPECT_THAT(report.proposals[0].texts, testing::IsSubsetOf(added));
  EXPECT_EQ(report.proposals[0].requests + report.ungrouped, report.rejected);
}

TEST(Traffic, IsStillJudgedAfterLearning) {
  const Router learned = learn(toy_router(), {.examples = toy_route("wxyz", "new", 2)});
  const Traffic traffic{test::toy_requests(5, 3)};
  EXPECT_EQ(survey(learned, traffic).expected_rejected, survey(toy_router(), traffic).expected_rejected);
  EXPECT_THAT(advise(learned).thin_routes, ElementsAre(FieldsAre("new", 2, 5)));
}

TEST(Difference, CountsMovesAndTheirEffects) {
  const Replay replay{{{"0", "a"}, {"1", "b"}, {"2", "c"}, {"3", {}}, {"4", "a"}, {"5", {}}, {"6", {}}},
                      {true, true, true, true, true}};
  const Choice a{"a"};
  const Choice b{"b"};
  const Difference found = diff(replay, {a, a, a, a, {}, Choice{{}, Verdict::kAmbiguous}, b},
                                {b, b, b, Choice{}, a, Choice{{}, Verdict::kOutOfScope}, a});
  EXPECT_THAT(found, FieldsAre(6, 1, 4, 1, 2, 2, 1, testing::SizeIs(3), testing::SizeIs(5)));
  EXPECT_THAT(found.moves[0], FieldsAre("a", "b", 3, 1, 1));
  EXPECT_EQ(found.changes[2].effect, Change::Effect::kStillWrong);
  EXPECT_EQ(found.changes[4].effect, Change::Effect::kUnlabelled);
  EXPECT_THAT(test::error_of([&] { diff(replay, Choices(7), Choices(7, a)); }), HasSubstr("no request has"));
}

TEST(DecisionLog, ReadsOtherRoutersKeysAndFindsRequestsByText) {
  const test::TempDir folder;
  const DecisionLog log = read_decision_log(folder.write("log.jsonl", R"({"text": "one", "name": "a"}
{"input": "two", "teacher": 7}
{"messages": [{"role": "user", "content": "one"}], "route": null, "verdict": "ambiguous", "label": "a"}
{"error": {"message": "bad"}}
{"query": "three", "label": "oos"}
)"));
  EXPECT_THAT(log.replay.labelled, ElementsAre(false, false, true, false, false));
  const Choice unsure{{}, Verdict::kAmbiguous};
  EXPECT_EQ(choices_of(log, read_replay(folder.write("in.txt", "two\none\n\none\none\nfour\nthree\n"))),
            (Choices{Choice{"7"}, Choice{"a"}, unsure, unsure, {}, Choice{}}));
  EXPECT_THAT(test::error_of([&] { choices_of(log, {{{"five", {}}}}); }), HasSubstr("for none of the 1"));
  EXPECT_THAT(test::error_of([&] { read_decision_log(folder.write("bad.jsonl", R"({"text": "one"})")); }),
              HasSubstr("bad.jsonl:1: has no \"route\""));
}

}  // namespace
}  // namespace turnout::analysis
