#include "routing/policy/metrics.h"

#include <string>
#include <vector>

#include "support/support.h"

namespace turnout::routing {
namespace {

using testing::_;
using testing::DoubleEq;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::Optional;

std::vector<Outcome> some_right(std::size_t right, std::size_t total) {
  std::vector<Outcome> outcomes(right, {"a", {"a"}});
  outcomes.resize(total, {"a", {"b"}});
  return outcomes;
}

// The expected values are scikit-learn's. "d" is only ever predicted, and "c" never is.
TEST(Metrics, AveragesOverRoutes) {
  const std::vector<Outcome> outcomes = {{"a", {"a"}}, {"a", {"a"}}, {"a", {"a"}}, {"a", {"b"}},
                                         {"b", {"b"}}, {"b", {"d"}}, {"c", {"a"}}, {"c", {"a"}}};
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_EQ(scores.examples, 8U);
  EXPECT_DOUBLE_EQ(scores.accuracy, 0.5);
  EXPECT_NEAR(scores.balanced_accuracy, 0.4166666667, 1e-9);
  EXPECT_NEAR(scores.macro_f1, 0.2916666667, 1e-9);
  EXPECT_THAT(scores.confusions,
              ElementsAre(FieldsAre("c", "a", 2), FieldsAre("a", "b", 1), FieldsAre("b", "d", 1)));
  EXPECT_THAT(
      scores.routes,
      ElementsAre(FieldsAre("a", 4, 5, 0.6, 0.75, DoubleEq(2.0 / 3)), FieldsAre("b", 2, 2, 0.5, 0.5, 0.5),
                  FieldsAre("c", 2, 0, std::nullopt, 0.0, 0), FieldsAre("d", 0, 1, 0.0, std::nullopt, 0)));
}

TEST(Metrics, ConfidenceOfRightAndWrongAnswersLeavesOutAbstentionsAndNegatives) {
  const auto routed = Verdict::kRouted;
  const std::vector<Outcome> outcomes = {{"a", {"a"}, routed, 1},    {"a", {"a"}, routed, 0.5},
                                         {"a", {"b"}, routed, 0.25}, {"a", {"b"}, routed, 0.5},
                                         {{}, {"b"}, routed, 1},     {"a", {}, Verdict::kOutOfScope}};
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_EQ(scores.confidence_right, 0.75);
  EXPECT_EQ(scores.confidence_wrong, 0.375);
  EXPECT_THAT(scores.confidence_bins.at(7), FieldsAre(1, 1, 0.5));
  EXPECT_THAT(scores.confidence_bins.back(), FieldsAre(1, 0, 1));
  EXPECT_DOUBLE_EQ(scores.accuracy, 0.4);
  EXPECT_EQ(scores.rejected, 1U);
  EXPECT_EQ(score_outcomes(some_right(2, 2)).confidence_wrong, std::nullopt);
}

// The expected values are scipy's, from binomtest().proportion_ci(method="wilson").
TEST(Metrics, AGroupHasWilsonsInterval) {
  const GroupScore group = score_group(some_right(80, 100));
  EXPECT_DOUBLE_EQ(group.accuracy, 0.8);
  EXPECT_NEAR(group.accuracy_low, 0.711171, 1e-6);
  EXPECT_NEAR(group.accuracy_high, 0.866633, 1e-6);
  EXPECT_NEAR(score_group(some_right(5, 5)).accuracy_low, 0.565518, 1e-6);
  EXPECT_EQ(score_group(some_right(5, 5)).accuracy_high, 1);
}

TEST(Metrics, TopKCountsPlacesUpToK) {
  const std::vector<std::string> ranked = {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"};
  std::vector<Outcome> outcomes;
  for (const char* place : {"1", "3", "4", "5", "6", "10", "11", "absent"})
    outcomes.push_back({place, ranked});
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_DOUBLE_EQ(scores.accuracy, 1.0 / 8);
  EXPECT_DOUBLE_EQ(scores.top_3, 2.0 / 8);
  EXPECT_DOUBLE_EQ(scores.top_5, 4.0 / 8);
  EXPECT_DOUBLE_EQ(scores.top_10, 6.0 / 8);
}

TEST(Metrics, AFewRowsWithNoMistakeLeaveTheIntervalsOpen) {
  const Evaluation scores = score_outcomes(some_right(5, 5));
  EXPECT_NEAR(scores.accuracy_low, 0.565518, 1e-6);
  const RoutingScores rates = routing_scores(scores.routing);
  EXPECT_THAT(rates.routed_right, Optional(FieldsAre(5, 5, 1, DoubleNear(0.565518, 1e-6), 1)));
  EXPECT_THAT(rates.wrong_among_routed, Optional(FieldsAre(0, 5, 0, 0, DoubleNear(0.434482, 1e-6))));
  EXPECT_FALSE(rates.stopped);
  EXPECT_FALSE(rates.balanced);
}

TEST(Metrics, ListsTheTenCommonestConfusions) {
  std::vector<Outcome> outcomes;
  for (std::size_t count = 1; count <= 12; ++count) {
    outcomes.insert(outcomes.end(), count, {std::to_string(count), {"other"}});
  }
  const std::vector<Confusion> confusions = score_outcomes(outcomes).confusions;
  ASSERT_EQ(confusions.size(), 10U);
  EXPECT_THAT(confusions.front(), FieldsAre("12", "other", 12));
  EXPECT_THAT(confusions.back(), FieldsAre("3", "other", 3));
}

TEST(Metrics, NoCandidateIsWrongButConfusesNothing) {
  const std::vector<Outcome> outcomes = {{"a", {"a"}}, {"a", {}}};
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_DOUBLE_EQ(scores.top_10, 0.5);
  EXPECT_DOUBLE_EQ(scores.macro_f1, 2.0 / 3);
  EXPECT_THAT(scores.confusions, ElementsAre());
}

// Five examples of "a" and three negatives, with every verdict.
std::vector<Outcome> mixed_traffic() {
  using enum Verdict;
  return {{"a", {"a"}, kRouted, 1.0F, 0.9F, 0.875F},
          {"a", {"a"}, kRouted, 0.75F, 0.9F, 0.75F},
          {"a", {"b"}, kRouted, 0.75F, 0.7F, 0.75F},
          {"a", {"b"}, kAmbiguous, 0.25F, 0.7F, 0.25F},
          {"a", {"a"}, kOutOfScope, 0.5F, 0.2F, 0},
          {std::nullopt, {"a"}, kRouted, 0.875F, 0.7F, 0.5F},
          {std::nullopt, {"a"}, kAmbiguous, 0.125F, 0.6F, 0.125F},
          {std::nullopt, {"c"}, kOutOfScope, 1.0F, 0.1F, 0}};
}

TEST(Metrics, WhatUsersGetFollowsTheVerdicts) {
  const RoutingCounts counts = score_outcomes(mixed_traffic()).routing;
  EXPECT_THAT(counts, FieldsAre(5, 2, 1, 3, 1));
  EXPECT_THAT(score_group(mixed_traffic()).routing, FieldsAre(5, 2, 1, 3, 1));
  EXPECT_THAT(routing_scores(counts),
              FieldsAre(Optional(FieldsAre(2, 5, 0.4, _, _)), Optional(FieldsAre(2, 3, 2.0 / 3, _, _)),
                        Optional(FieldsAre(2, 4, 0.5, _, _)), (0.4 + 2.0 / 3) / 2));
}

TEST(Metrics, CertaintyIsJudgedOnNegativesToo) {
  const std::vector<Outcome> outcomes = mixed_traffic();
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_EQ(scores.certainty_error, (0.125 + 0.5 + 0.25 + 1 + 0.5 + 0.125) / 8);
  EXPECT_EQ(scores.certainty_right, 1.625 / 3);
  EXPECT_EQ(scores.certainty_wrong, 1.625 / 5);
  EXPECT_THAT(scores.certainty_bins.at(7), FieldsAre(0, 1, 0.5));
  EXPECT_EQ(score_outcomes(std::span(outcomes).last(3)).certainty_error, 0.625 / 3);
}

TEST(Metrics, NegativesCountAgainstVerdictsButNotCandidates) {
  const Evaluation scores = score_outcomes(mixed_traffic());
  EXPECT_EQ(scores.examples, 5U);
  EXPECT_EQ(scores.negatives, 3U);
  EXPECT_EQ(scores.routed, 3U);
  EXPECT_EQ(scores.rejected, 1U);
  EXPECT_EQ(scores.negatives_routed, 1U);
  EXPECT_EQ(scores.routed_error, 2.0 / 4);
  EXPECT_DOUBLE_EQ(scores.accuracy, 3.0 / 5);
  EXPECT_THAT(scores.routes,
              ElementsAre(FieldsAre("a", 5, 3, 1.0, 0.6, 0.75), FieldsAre("b", 0, 2, 0.0, std::nullopt, 0)));
}

TEST(Metrics, NamesEachKindOfMistake) {
  using enum Mistake::Kind;
  std::vector<std::optional<Mistake::Kind>> kinds;
  for (const Outcome& outcome : mixed_traffic()) kinds.push_back(mistake_in(outcome));
  EXPECT_THAT(kinds, ElementsAre(std::nullopt, std::nullopt, kWrongRoute, kWrongRoute, kRejected,
                                 kWronglyRouted, std::nullopt, std::nullopt));
}

TEST(Metrics, AurocCountsTiesHalfAndNeedsBothSides) {
  const std::vector<Outcome> outcomes = mixed_traffic();
  EXPECT_EQ(score_outcomes(outcomes).scope_auroc, (3 + 3 + 2.5 + 2.5 + 1) / 15);
  EXPECT_EQ(score_outcomes(std::span(outcomes).first(5)).scope_auroc, std::nullopt);
  EXPECT_EQ(score_outcomes(std::span(outcomes).last(3)).scope_auroc, std::nullopt);
}

TEST(Metrics, CalibrationGapsCancelOnlyWithinABin) {
  const auto error_of_pair = [](float of_right, float of_wrong) {
    const std::vector<Outcome> outcomes = {{"a", {"a"}, Verdict::kRouted, of_right},
                                           {"a", {"b"}, Verdict::kRouted, of_wrong}};
    return score_outcomes(outcomes).calibration_error.value();
  };
  // One bin runs from 7/15 to 8/15.
  EXPECT_NEAR(error_of_pair(0.47F, 0.53F), 0, 1e-6);
  EXPECT_NEAR(error_of_pair(0.46F, 0.53F), (0.54 + 0.53) / 2, 1e-6);
  EXPECT_NEAR(error_of_pair(0.47F, 0.54F), (0.53 + 0.54) / 2, 1e-6);
  EXPECT_EQ(error_of_pair(0, 1), 1);
  EXPECT_EQ(score_outcomes(mixed_traffic()).calibration_error, (0 + 0.5 + 0.25 + 0.5) / 5);
}

TEST(Metrics, TheCurveFollowsCertaintyKeepsTiesTogetherAndRejectedRowsOut) {
  EXPECT_THAT(score_outcomes(mixed_traffic()).risk_curve,
              ElementsAre(FieldsAre(1, 0.2, 0, 0.875, FieldsAre(5, 1, 0, 3, 0)),
                          FieldsAre(0.75, 0.6, 1.0 / 3, 0.75, FieldsAre(5, 2, 1, 3, 0)),
                          FieldsAre(0.25, 0.8, 3.0 / 5, 0.25, FieldsAre(5, 2, 2, 3, 1)),
                          FieldsAre(0.125, 0.8, 4.0 / 6, 0.125, FieldsAre(5, 2, 2, 3, 2))));
}

TEST(Metrics, TheCurveHasAPointForEachPercent) {
  std::vector<Outcome> outcomes = some_right(900, 1000);
  for (std::size_t i = 0; i < outcomes.size(); ++i) outcomes[i].certainty = 1 - static_cast<float>(i) / 1000;
  const std::vector<RiskPoint> curve = score_outcomes(outcomes).risk_curve;
  ASSERT_EQ(curve.size(), 100U);
  EXPECT_THAT(curve[89], FieldsAre(_, 0.9, 0, outcomes[899].certainty, _));
  EXPECT_THAT(curve[94], FieldsAre(_, 0.95, 50.0 / 950, outcomes[949].certainty, _));
}

TEST(Metrics, NoOutcomesScoreZero) {
  const Evaluation scores = score_outcomes({});
  EXPECT_EQ(scores.examples, 0U);
  EXPECT_EQ(scores.accuracy, 0);
  EXPECT_EQ(scores.macro_f1, 0);
  EXPECT_EQ(scores.calibration_error, std::nullopt);
  EXPECT_EQ(scores.routed_error, std::nullopt);
}

}  // namespace
}  // namespace turnout::routing
