#include "turnout/traffic.h"

#include <algorithm>
#include <set>

#include "analysis/toy_router.h"
#include "analysis/traffic/clusters.h"
#include "analysis/traffic/drift.h"
#include "analysis/traffic/route_names.h"
#include "turnout/advice.h"
#include "turnout/learning.h"

namespace turnout::analysis {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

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

TEST(RouteNames, ComeFromKeywordsAndAreFree) {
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
    test_rejection_rate(held_out, report);
    return report.rejection_drifted;
  };
  EXPECT_TRUE(rejection(1500, 100, 1000));
  EXPECT_FALSE(rejection(1500, 2, 20));
  EXPECT_FALSE(rejection(50, 100, 1000));
  EXPECT_FALSE(rejection(0, 1000, 1000));

  const auto mix = [](RouteCounts a, RouteCounts b) {
    TrafficReport report;
    test_route_mix({{"a", a}, {"b", b}}, report);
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

TEST(Traffic, SaysHowItsLogWasUnderstood) {
  const test::TempDir folder;
  const auto log = folder.write("log.csv", "chat;role;message\n1;user;one\n1;bot;two\n1;user;three\n");
  const Traffic traffic = read_traffic(log, 10, 0, {.text_column = "of DATA"});
  EXPECT_EQ(traffic.total, 2U);
  EXPECT_EQ(traffic.requests.at(1).messages.size(), 3U);
  EXPECT_EQ(traffic.source.format, "CSV (semicolons)");
  EXPECT_EQ(traffic.source.layout,
            "text in 'message'; the customer's rows by 'role'; earlier turns by 'chat'");
  EXPECT_EQ(traffic.source.notes.at(0), "has no 'of DATA', so 'message' was read");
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

}  // namespace
}  // namespace turnout::analysis
