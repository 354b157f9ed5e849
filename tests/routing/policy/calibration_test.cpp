#include "routing/policy/calibration.h"

#include <cmath>

#include "routing/policy/out_of_fold.h"
#include "support/support.h"

namespace turnout::routing {
namespace {

using testing::FloatNear;
using testing::Pointwise;

void add_rows(std::vector<HeldOut>& rows, std::size_t right, std::size_t wrong, const Scores& scores) {
  rows.insert(rows.end(), right, {0, scores});
  rows.insert(rows.end(), wrong, {1, scores});
}

float confidence_after_fit(std::size_t right, std::size_t wrong, float margin) {
  std::vector<HeldOut> rows;
  add_rows(rows, right, wrong, {{margin, 0}});
  Calibration calibration;
  fit_confidence(rows, {}, calibration);
  return prediction_of(calibration, rows[0].scores).confidence;
}

TEST(Confidence, BecomesTheShareThatIsRightAtAnyScale) {
  for (const float margin : {1e-4F, 1.F, 1e4F})
    EXPECT_NEAR(confidence_after_fit(800, 200, margin), 0.8, 0.002);
}

TEST(Confidence, FewRowsMakeItNeitherCertainNorFlat) {
  EXPECT_NEAR(confidence_after_fit(8, 0, 1), 0.9, 0.002);
  EXPECT_GT(confidence_after_fit(0, 8, 1), 0.52);
}

TEST(Confidence, FollowsTheEvidenceFromItsPrior) {
  const Scores weak{{1, 0}, 0, {0}};
  const Scores strong{{1, 0}, 0, {1}};
  const std::vector<WeightPrior> prior{{2}, {0}};
  std::vector<HeldOut> rows;
  Calibration calibration;
  fit_confidence(rows, prior, calibration);
  EXPECT_THAT(calibration.confidence_weights, testing::ElementsAre(2, 0));

  add_rows(rows, 600, 400, weak);
  add_rows(rows, 950, 50, strong);
  fit_confidence(rows, prior, calibration);
  EXPECT_NEAR(prediction_of(calibration, weak).confidence, 0.6, 0.005);
  EXPECT_NEAR(prediction_of(calibration, strong).confidence, 0.95, 0.005);
}

TEST(Confidence, NeverRunsBackwardsWhateverTheRowsSay) {
  const Scores weak{{1, 0}, 0, {0, 1}};
  const Scores strong{{1, 0}, 0, {1, 0}};
  std::vector<HeldOut> rows;
  add_rows(rows, 900, 100, weak);
  add_rows(rows, 300, 700, strong);
  Calibration calibration;
  fit_confidence(rows, std::vector<WeightPrior>{{2, 1, 1}, {-1, 1, -1}, {0}}, calibration);
  EXPECT_THAT(calibration.confidence_weights, testing::ElementsAre(0, 0, testing::_));
  EXPECT_NEAR(prediction_of(calibration, weak).confidence, 0.6, 0.005);
}

TEST(Confidence, IgnoresEvidenceThatAStoredRouterWasNotFittedOn) {
  const Calibration stored{.confidence_weights = {1, 0}};
  EXPECT_EQ(prediction_of(stored, {{1, 0}, 0, {2, 5}}).confidence,
            prediction_of(stored, {{1, 0}, 0, {2}}).confidence);
}

TEST(Confidence, TheOthersShareTheRestAndStayBelowIt) {
  const Scores scores{{std::log(3.F), 5, 0}, 0, {0}};
  const auto probabilities = [&](float confidence) {
    const Calibration calibration{.confidence_weights = {0, std::log(confidence / (1 - confidence))}};
    return probabilities_of(calibration, scores, prediction_of(calibration, scores));
  };
  EXPECT_THAT(probabilities(0.6F), Pointwise(FloatNear(1e-5), std::vector{0.3F, 0.6F, 0.1F}));
  EXPECT_THAT(probabilities(0.4F), Pointwise(FloatNear(1e-5), std::vector{0.4F, 0.4F, 0.2F}));
  EXPECT_THAT(probabilities(0.1F), testing::Each(FloatNear(1.F / 3, 1e-5)));
}

class Scope : public testing::Test {
 protected:
  // Scope scores of 1000, 1001, ...
  Scope() {
    for (int i = 0; i < 1000; ++i) rows.push_back({0, {{1, 0}, static_cast<float>(1000 + i)}});
  }
  bool rejects(float score, std::optional<float> prior) const {
    Calibration calibration;
    fit_scope(rows, prior, calibration);
    return verdict_of({0, {0, 0}}, prediction_of(calibration, {{1, 0}, score})) == Verdict::kOutOfScope;
  }

  std::vector<HeldOut> rows;
};

TEST_F(Scope, WithoutNegativesOneRowInFortyIsRejected) {
  EXPECT_TRUE(rejects(1024, 2000));
  EXPECT_FALSE(rejects(1026, 2000));
  EXPECT_FALSE(rejects(-1e6, std::nullopt));
}

TEST_F(Scope, NegativesRaiseTheThresholdOnlySoFar) {
  rows.push_back({kNoRoute, {{1, 0}, 1035.5}});
  EXPECT_TRUE(rejects(1035.5, 2000));
  EXPECT_TRUE(rejects(1035.5, std::nullopt));
  rows.push_back({kNoRoute, {{1, 0}, 1200}});
  EXPECT_FALSE(rejects(1041, 2000));
}

TEST_F(Scope, WithNoRowsThePriorDecides) {
  rows.clear();
  EXPECT_TRUE(rejects(0.3, 0.35));
  EXPECT_FALSE(rejects(0.4, 0.35));
}

TEST_F(Scope, AnEarlyStageSpeaksOnTheLastOnesScale) {
  const Calibration last{.scope_floor = 0, .scope_slope = 2, .scope_midpoint = 1};
  Calibration early;
  follow_scope(std::vector{10.F, 20.F, 30.F}, std::vector{1.5F, 2.F, 2.5F}, last, early);
  EXPECT_NEAR(prediction_of(early, {{1, 0}, 30}).in_scope, prediction_of(last, {{1, 0}, 2.5}).in_scope, 1e-5);
}

// Row i has the scope score i at the early stage, and is sure and right at both.
std::vector<OutOfFoldRow> sure_rows(int count) {
  std::vector<OutOfFoldRow> rows;
  rows.reserve(count);
  for (int i = 0; i < count; ++i)
    rows.push_back({0, {{0, 0.99, 1, static_cast<float>(i), 0.99}, {0, 0.99, 1, 1, 0.99}}});
  return rows;
}

TEST(EarlyExit, StopsWhereItWouldStartToDoHarm) {
  const Thresholds thresholds{0.5, {0, 0}};
  std::vector<OutOfFoldRow> rows = sure_rows(2000);
  EXPECT_EQ(fit_exit_score(rows, {}, 0, thresholds), 460);  // the least sure 23% always go on
  rows[1500].predictions[0].route = 1;
  rows[1200].predictions[1].in_scope = 0.1;
  rows[900].predictions[0].route = 1;
  EXPECT_EQ(fit_exit_score(rows, {}, 0, thresholds), 901);
  EXPECT_EQ(fit_exit_score(sure_rows(100), {}, 0, thresholds), std::nullopt);
}

TEST(EarlyExit, LetsFewNearMissesPastTheLastStage) {
  const Thresholds thresholds{0.5, {0, 0}};
  std::vector<OutOfFoldRow> near_misses = sure_rows(1000);
  EXPECT_EQ(fit_exit_score(sure_rows(2000), near_misses, 0, thresholds), 460);  // the last routes them too
  for (OutOfFoldRow& row : near_misses) row.predictions[1].certainty = 0.1;
  EXPECT_EQ(fit_exit_score(sure_rows(2000), near_misses, 0, thresholds), 950);
}

TEST(Verdict, FollowsCertaintyAndStance) {
  const Thresholds thresholds{0.5, {0, 0.9}};
  const auto verdict = [&](std::size_t route, float certainty, Stance stance) {
    return verdict_of(thresholds, {route, 0.99, 1, 5, certainty, stance});
  };
  EXPECT_EQ(verdict(0, 0.51, Stance::kAsks), Verdict::kRouted);
  EXPECT_EQ(verdict(0, 0.49, Stance::kAsks), Verdict::kAmbiguous);
  EXPECT_EQ(verdict(0, 0.99, Stance::kDeclines), Verdict::kOutOfScope);
  EXPECT_EQ(verdict(0, 0.99, Stance::kMayDecline), Verdict::kRouted);
  EXPECT_EQ(verdict(1, 0.99, Stance::kMayDecline), Verdict::kAmbiguous);
  EXPECT_FALSE(leaves_early(1, thresholds, {0, 0.99, 1, 5, 0.99, Stance::kMayDecline}));
}

TEST(EarlyExit, ARouteThatDemandsConfidenceNeverTakesIt) {
  const Thresholds thresholds{0.5, {0, 0.9}};
  EXPECT_TRUE(leaves_early(1, thresholds, {0, 0.99, 1, 5, 0.99}));
  EXPECT_FALSE(leaves_early(1, thresholds, {1, 0.99, 1, 5, 0.99}));
  EXPECT_EQ(verdict_of(thresholds, {1, 0.8, 1, 5, 0.8}), Verdict::kAmbiguous);
}

TEST(ErrorBudget, TheBoundIsBinomial) {
  EXPECT_NEAR(binomial_cdf(2, 5, 0.5), 0.5, 1e-12);
  EXPECT_NEAR(binomial_cdf(1, 100, 0.02), std::pow(0.98, 100) + 2 * std::pow(0.98, 99), 1e-12);
}

TEST(ErrorBudget, ShedsDoubtfulRowsAndNegatives) {
  std::vector<OutOfFoldRow> rows(800, {0, {{0, 0.99, 0.99, 1, 0.98}}});
  for (std::size_t i = 0; i < 200; ++i) rows.push_back({i % 2, {{0, 0.6, 0.99, 1, 0.59}}});
  rows.insert(rows.end(), 100, {kNoRoute, {{0, 0.99, 0.7, 1, 0.7}}});
  Thresholds thresholds{0.5, {0, 0}};
  const ErrorBudget budget = meet_error_budget(rows, {}, 0.02, thresholds);
  EXPECT_TRUE(budget.promised);
  EXPECT_EQ(budget.negatives, 100);
  EXPECT_DOUBLE_EQ(budget.routed, 0.8);
  EXPECT_EQ(verdict_of(thresholds, rows.back().predictions[0]), Verdict::kAmbiguous);
}

TEST(ErrorBudget, IsNotPromisedOnTooFewRows) {
  // 0.98^114 is the first power under 0.1.
  for (const std::size_t count : {113, 114}) {
    Thresholds thresholds{0.5, {0, 0}};
    const std::vector<OutOfFoldRow> rows(count, {0, {{0, 0.9, 1, 1, 0.9}}});
    EXPECT_EQ(meet_error_budget(rows, {}, 0.02, thresholds).promised, count == 114);
    EXPECT_FLOAT_EQ(thresholds.certainty, count == 114 ? 0.5 : 0.98);
  }
}

}  // namespace
}  // namespace turnout::routing
