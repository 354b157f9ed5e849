#include "policy/calibration.h"

#include <cmath>

#include "support/support.h"

namespace turnout {
namespace {

float confidence_after_fit(std::size_t right, std::size_t wrong, float margin) {
  const Scores scores{{margin, 0}};
  std::vector<HeldOut> rows(right, {0, scores});
  rows.resize(right + wrong, {1, scores});
  return judge({.sharpness = fit_sharpness(rows)}, scores).confidence;
}

TEST(Calibration, ConfidenceBecomesTheShareThatIsRightAtAnyScale) {
  for (const float margin : {1e-4F, 1.F, 1e4F})
    EXPECT_NEAR(confidence_after_fit(800, 200, margin), 0.8, 0.002);
}

TEST(Calibration, FewRightAnswersDoNotMakeItCertain) {
  EXPECT_NEAR(confidence_after_fit(8, 0, 1), 0.9, 0.002);
}

TEST(Calibration, ByDefaultItIsThePlainSoftmaxAndRoutesAll) {
  const Judgement judgement = judge({}, {{0, 0, std::log(1.5F)}, -1e6});
  EXPECT_NEAR(judgement.confidence, 1.5 / 3.5, 1e-6);
  EXPECT_EQ(judgement.verdict, Verdict::kRouted);
  EXPECT_EQ(judge({.least_confidence = 0.5}, {{0, 0, 0}}).verdict, Verdict::kAmbiguous);
}

TEST(Calibration, RejectsOnlyAfterSeeingNegatives) {
  const std::vector<float> inside{5, 6, 7, 8, 9};
  Calibration calibration;
  fit_scope(inside, {}, calibration);
  EXPECT_EQ(judge(calibration, {{1, 0}, -100}).verdict, Verdict::kRouted);
  EXPECT_LT(judge(calibration, {{1, 0}, 4}).in_scope, judge(calibration, {{1, 0}, 8}).in_scope);

  fit_scope(inside, {1, 2, 3}, calibration);
  EXPECT_EQ(judge(calibration, {{1, 0}, 3.9}).verdict, Verdict::kOutOfScope);
  EXPECT_EQ(judge(calibration, {{1, 0}, 4.1}).verdict, Verdict::kRouted);
}

}  // namespace
}  // namespace turnout
