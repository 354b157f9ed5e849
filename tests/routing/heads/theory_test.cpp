// Section 2.2 of the NormStat and VecStat paper, on synthetic Gaussian tokens, through the real pooling and
// heads.
#include <cmath>
#include <random>

#include "inference/backbone/pooling.h"
#include "inference/kernels/dispatch.h"
#include "routing/heads/methods.h"
#include "support/support.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kWidth = 16;
constexpr int kTested = 2000;

// Each token is N(+-mean, deviation^2 I), with the plus sign at the chance `plus`.
struct Source {
  std::vector<float> mean = std::vector<float>(kWidth);
  float deviation = 1;
  double plus = 1;
};

Source along(std::size_t axis, float length, double plus = 1) {
  Source source{.plus = plus};
  source.mean[axis] = length;
  return source;
}

class Theory : public testing::Test {
 protected:
  std::vector<float> pooled(const Source& source, inference::Pooling pooling, std::size_t tokens) {
    std::vector<float> values;
    for (std::size_t token = 0; token < tokens; ++token) {
      const float sign = std::bernoulli_distribution(source.plus)(random) ? 1 : -1;
      for (const float mean : source.mean) values.push_back(sign * mean + source.deviation * normal(random));
    }
    std::vector<float> features(
        inference::feature_size(shape, inference::Tap{1, inference::Site::kQuery, pooling}));
    inference::pool_tokens(inference::kernels::active(), pooling, {values.data(), kWidth, tokens, kWidth},
                           features.data());
    return features;
  }

  double error_of(std::string_view method, const std::vector<Source>& sources, std::size_t tokens) {
    constexpr std::size_t kCalibration = 10000;
    const auto fitter = find_method(method, none).make_fitter({shape, std::nullopt, none, 2, pool, progress});
    const inference::Pooling pooling = fitter->taps().at(0).pooling;
    for (std::size_t route = 0; route < 2; ++route) {
      const std::vector<float> features = pooled(sources[route], pooling, kCalibration);
      const FitRow row{{features, kCalibration}, route};
      fitter->add({&row, 1});
    }
    const auto head = fitter->finish().stages[0].head;
    double wrong = 0;
    for (std::size_t i = 0; i < kTested; ++i)
      wrong += best_route(head->score({pooled(sources[i % 2], pooling, tokens), tokens})) != i % 2 ? 1 : 0;
    return wrong / kTested;
  }

  std::mt19937 random{1};
  std::normal_distribution<float> normal;
  ThreadPool pool{1};
  ProgressCallback progress;
  Settings none;
  inference::ModelShape shape{
      .decoder = true, .layers = 1, .max_tokens = 9, .vocabulary = 9, .widths = {kWidth, kWidth}};
};

TEST_F(Theory, WhereDirectionsDifferNormsAreBlindAndVecStatMeetsTheBound) {
  const std::vector<Source> sources{along(0, 0.5), along(1, 0.5)};
  const double gap = 0.5 * M_SQRT2;
  for (const std::size_t tokens : {8, 32}) {
    const auto count = static_cast<double>(tokens);
    const double bayes = std::erfc(gap * std::sqrt(count) / 2 / M_SQRT2) / 2;
    EXPECT_NEAR(error_of("normstat", sources, tokens), 0.5, 0.04);
    for (const char* method : {"vecstat-kl", "vecstat-cos"}) {
      const double error = error_of(method, sources, tokens);
      EXPECT_LT(error, std::exp(-count * gap * gap / 8));
      EXPECT_NEAR(error, bayes, 0.025) << method;
    }
  }
}

TEST_F(Theory, WhereOnlyScalesDifferVecStatGainsNothingOnNormStat) {
  const std::vector<Source> sources{{.deviation = 1}, {.deviation = 1.1}};
  constexpr std::size_t kTokens = 16;
  // The logarithm of a chi-squared sum of n terms has a deviation of sqrt(2 / n).
  const double bayes = std::erfc(std::log(1.1) / std::sqrt(2.0 / (kTokens * kWidth)) / M_SQRT2) / 2;
  const double by_norms = error_of("normstat", sources, kTokens);
  EXPECT_NEAR(by_norms, bayes, 0.025);
  EXPECT_GT(error_of("vecstat-kl", sources, kTokens), by_norms - 0.025);
  EXPECT_LT(error_of("vecstat-kl", sources, kTokens), 0.25);
  EXPECT_NEAR(error_of("vecstat-cos", sources, kTokens), 0.5, 0.04);
}

TEST_F(Theory, ASignMixtureMovesTheMeanIntoTheVarianceAndLeavesTheNorms) {
  constexpr std::size_t kTokens = 20000;
  const std::vector<float> unmixed = pooled(along(0, 2), inference::Pooling::kNormMoments, kTokens);
  for (const double plus : {0.5, 0.7, 0.9}) {
    const double gamma = 2 * plus - 1;
    const std::vector<float> moments = pooled(along(0, 2, plus), inference::Pooling::kMoments, kTokens);
    EXPECT_NEAR(moments[0], gamma * 2, 0.05);
    EXPECT_NEAR(moments[kWidth], 1 + (1 - gamma * gamma) * 4, 0.15);
    EXPECT_NEAR(moments[kWidth + 1], 1, 0.05);
    EXPECT_THAT(pooled(along(0, 2, plus), inference::Pooling::kNormMoments, kTokens),
                testing::Pointwise(testing::FloatNear(0.006), unmixed));
  }
}

TEST_F(Theory, AnEvenSignMixtureCostsVecStatItsMeans) {
  const auto error = [&](std::string_view method, double plus) {
    return error_of(method, {along(0, 1, plus), along(1, 1, plus)}, 16);
  };
  EXPECT_LT(error("vecstat-cos", 1), 0.02);
  EXPECT_GT(error("vecstat-cos", 0.7), error("vecstat-cos", 0.9));
  EXPECT_NEAR(error("vecstat-cos", 0.5), 0.5, 0.05);
  // The variances still point to the axis, which norms cannot.
  EXPECT_LT(error("vecstat-kl", 0.5), 0.15);
  EXPECT_NEAR(error("normstat", 0.5), 0.5, 0.04);
}

}  // namespace
}  // namespace turnout::routing
