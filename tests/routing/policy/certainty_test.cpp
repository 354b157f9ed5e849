#include "routing/policy/certainty.h"

#include <array>

#include "routing/policy/calibration.h"
#include "routing/policy/verdicts.h"
#include "support/support.h"

namespace turnout::routing {
namespace {

// The one piece of scope evidence is a nearness. Held-out rows have from 4 to 10, and near misses from 0
// to 6.
class Certainty : public testing::Test {
 protected:
  static constexpr std::array kPrior{WeightPrior{1, 0.1F, 1}, WeightPrior{-3, 1, 0}};

  static std::vector<HeldOut> spread_over(float low, float high, std::size_t route, int count = 600) {
    std::vector<HeldOut> rows;
    rows.reserve(count);
    for (int i = 0; i < count; ++i)
      rows.push_back({route, at(low + (high - low) * static_cast<float>(i) / static_cast<float>(count))});
    return rows;
  }
  static float slope(double rows_per_route) { return rows_per_route < 100 ? 0.75F : 0.985F; }
  static Scores at(float nearness) { return {.routes = {30, 0}, .scope_evidence = {nearness}}; }

  // The nearness at which the chance of a route is one half, but for the tempering.
  float boundary(double rows_per_route = 10, double tokens_per_route = 100) {
    fitted.rows_per_route = rows_per_route;
    fitted.tokens_per_route = tokens_per_route;
    const std::vector<float> weights = fit_certainty(fitted);
    const float scale = fitted.validation.empty() ? slope(rows_per_route) : 1;
    return ((1 - scale) / 2 - weights[1]) / weights[0];
  }

  FittedHead fitted{.head = nullptr,
                    .held_out = spread_over(4, 10, 0),
                    .certainty_prior = {kPrior.begin(), kPrior.end()},
                    .near_misses = spread_over(0, 6, kNoRoute)};
};

TEST_F(Certainty, WithNoRowsThePriorDecides) {
  fitted.held_out.clear();
  fitted.near_misses.clear();
  fitted.share_of_wording_unseen = 0;
  EXPECT_THAT(fit_certainty(fitted), testing::ElementsAre(1, -3));
}

TEST_F(Certainty, FallsBetweenTheRowsAndTheNearMisses) {
  fitted.held_out = spread_over(7, 10, 0);
  EXPECT_THAT(boundary(), testing::AllOf(testing::Gt(5.5), testing::Lt(7)));
}

TEST_F(Certainty, WithholdsFewerRightAnswersAsTheExamplesGrow) {
  EXPECT_NEAR(boundary(10), 4 + 6 * 0.15, 0.02);
  EXPECT_NEAR(boundary(200), 4 + 6 * 0.01, 0.02);
}

TEST_F(Certainty, IsLessExtremeWithFewExamples) {
  fitted.rows_per_route = 10;
  const float few = fit_certainty(fitted)[0];
  fitted.rows_per_route = 200;
  EXPECT_LT(few, 0.8 * fit_certainty(fitted)[0]);
}

TEST_F(Certainty, AGuardedRouteMustAlsoBeUnlikelyToBeANearMiss) {
  const auto verdict = [](float nearness, float min_confidence) {
    return verdict_of({0.5F, {min_confidence, 0}},
                      prediction_of({.certainty_weights = {1, 0}}, at(nearness)));
  };
  EXPECT_EQ(verdict(2, 0), Verdict::kRouted);  // a chance of 0.88
  EXPECT_EQ(verdict(2, 0.8F), Verdict::kRouted);
  EXPECT_EQ(verdict(2, 0.9F), Verdict::kAmbiguous);
  EXPECT_EQ(verdict(3.5, 0.999F), Verdict::kRouted);  // 0.97
}

TEST_F(Certainty, AnAmbiguousPredictionNamesItsMainDoubt) {
  const auto doubt = [](const Thresholds& thresholds, float confidence, float near_miss,
                        float declining = 0) {
    return doubt_of(thresholds, {.confidence = confidence,
                                 .in_scope = 0.9F,
                                 .certainty = confidence * (1 - near_miss) * (1 - declining),
                                 .stance = declining > 0 ? Stance::kMayDecline : Stance::kAsks,
                                 .near_miss = near_miss,
                                 .declining = declining});
  };
  const Thresholds usual{0.55F, {0}};
  EXPECT_EQ(doubt(usual, 0.8F, 0.2F), std::nullopt);
  EXPECT_EQ(doubt(usual, 0.8F, 0.4F), Doubt::kNoRoute);
  EXPECT_EQ(doubt(usual, 0.6F, 0.2F), Doubt::kOtherRoute);
  EXPECT_EQ(doubt(usual, 0.9F, 0.2F, 0.4F), Doubt::kMayDecline);
  EXPECT_EQ(doubt(usual, 0.9F, 0.4F, 0.2F), Doubt::kNoRoute);

  const Thresholds budget{0.9F, {0}};
  EXPECT_EQ(doubt(budget, 0.8F, 0.2F), Doubt::kErrorBudget);
  EXPECT_EQ(doubt(budget, 0.8F, 0.4F), Doubt::kNoRoute);

  const Thresholds guarded{0.55F, {0.9F}};
  EXPECT_EQ(doubt(guarded, 0.8F, 0), Doubt::kMinConfidence);
  EXPECT_EQ(doubt(guarded, 0.95F, 0.2F), Doubt::kNearMiss);
  EXPECT_EQ(doubt(guarded, 1, 0, 0.1F), Doubt::kWithheld);

  EXPECT_EQ(doubt({0, {0}, 0.9F, 0.5F}, 0.8F, 0), Doubt::kOtherRoute);  // as in a router file of format 1
  EXPECT_EQ(doubt({0, {0}, 0.5F, 0.95F}, 0.8F, 0), Doubt::kNoRoute);
}

TEST_F(Certainty, FallsWithASignOfDeclining) {
  const Calibration calibration{.certainty_weights = {1, 0}};
  Scores scores = at(20);
  scores.stance = Stance::kMayDecline;
  scores.declining = 0.4F;
  EXPECT_NEAR(prediction_of(calibration, scores).certainty, 0.6, 1e-4);
}

TEST_F(Certainty, TerseExamplesLeaveRoomForOtherWording) {
  EXPECT_FLOAT_EQ(boundary(10, 1000), boundary(10, 100));
  EXPECT_LT(boundary(10, 50), boundary(10, 100) - 0.5);
}

TEST_F(Certainty, FollowsLabelledTraffic) {
  fitted.validation = spread_over(3.5, 8, 0, 200);
  for (HeldOut& row : spread_over(0, 3.5, kNoRoute, 150)) fitted.validation.push_back(std::move(row));
  EXPECT_NEAR(boundary(), 3.5, 0.3);

  fitted.validation = spread_over(7, 10, 0, 200);
  for (HeldOut& row : spread_over(4, 7, kNoRoute, 200)) fitted.validation.push_back(std::move(row));
  EXPECT_NEAR(boundary(200), 7, 0.3);
}

TEST_F(Certainty, NoTrafficSwitchesRejectionOff) {
  fitted.validation = spread_over(-5, 10, 0);
  fitted.validation_near_misses = spread_over(-8, 0, kNoRoute);
  EXPECT_NEAR(boundary(), 3, 0.02);  // the middle near miss
  for (HeldOut& row : spread_over(-9, -6, kNoRoute, 50)) fitted.validation.push_back(std::move(row));
  EXPECT_LT(boundary(), 0);  // its own rows of no route now show the border
  fitted.noise = spread_over(0, 2, kNoRoute, 100);
  EXPECT_NEAR(boundary(), 1.7, 0.03);
}

TEST_F(Certainty, IsTheConfidenceTimesTheChanceOfARoute) {
  const Calibration calibration{.certainty_weights = {1, -3}};
  EXPECT_NEAR(prediction_of(calibration, at(3)).certainty, 0.5, 1e-6);
  Scores tie = at(3);
  tie.routes = {0, 0};
  EXPECT_NEAR(prediction_of(calibration, tie).certainty, 0.25, 1e-6);
  Scores declined = at(10);
  declined.stance = Stance::kDeclines;
  EXPECT_EQ(prediction_of(calibration, declined).certainty, 0);
}

}  // namespace
}  // namespace turnout::routing
