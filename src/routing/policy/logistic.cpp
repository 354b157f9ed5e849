#include "routing/policy/logistic.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "routing/linalg/solvers.h"

namespace turnout::routing {
namespace {

// One step of Newton's method. A weight that is at zero and would cross it stays out of the step.
std::vector<double> newton_step(std::span<const Observation> observations,
                                std::span<const WeightPrior> priors, std::span<const float> weights) {
  const std::size_t size = priors.size();
  std::vector<double> curvature(size * size);
  std::vector<double> slope(size);
  for (std::size_t i = 0; i < size; ++i) {
    curvature[i * size + i] = 1 / std::pow(priors[i].deviation, 2);
    slope[i] = (weights[i] - priors[i].mean) * curvature[i * size + i];
  }
  for (const Observation& row : observations) {
    const auto input = [&](std::size_t i) { return i + 1 < size ? row.evidence[i] : 1.0; };
    const double chance = sigmoid(log_odds_of(weights, row.evidence));
    for (std::size_t i = 0; i < size; ++i) {
      slope[i] += row.weight * (chance - (row.outcome ? 1 : 0)) * input(i);
      for (std::size_t j = 0; j <= i; ++j)
        curvature[i * size + j] += row.weight * chance * (1 - chance) * input(i) * input(j);
    }
  }
  for (std::size_t i = 0; i < size; ++i) {
    if (weights[i] != 0 || priors[i].sign * slope[i] <= 0) continue;
    slope[i] = 0;
    for (std::size_t j = 0; j < size; ++j) curvature[i * size + j] = curvature[j * size + i] = i == j ? 1 : 0;
  }
  return solve_positive(std::move(curvature), std::move(slope));
}

}  // namespace

double log_odds_of(std::span<const float> weights, std::span<const float> evidence) {
  return std::inner_product(weights.begin(), weights.end() - 1, evidence.begin(),
                            static_cast<double>(weights.back()));
}

double sigmoid(double log_odds) {
  return 1 / (1 + std::exp(-log_odds));
}

std::vector<float> fit_logistic(std::span<const Observation> observations,
                                std::span<const WeightPrior> priors) {
  std::vector<float> weights(priors.size());
  std::ranges::transform(priors, weights.begin(), &WeightPrior::mean);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const std::vector<double> step = newton_step(observations, priors, weights);
    const double length = std::sqrt(std::inner_product(step.begin(), step.end(), step.begin(), 0.0));
    for (std::size_t i = 0; i < weights.size(); ++i) {
      // Far from the optimum a whole step can overshoot.
      const double next = weights[i] - step[i] / (1 + length);
      weights[i] = priors[i].sign * next < 0 ? 0 : static_cast<float>(next);
    }
    if (length < 1e-4) break;
  }
  return weights;
}

std::vector<WeightPrior> centred_on(std::span<const WeightPrior> priors, std::span<const float> means) {
  std::vector<WeightPrior> moved(priors.begin(), priors.end());
  for (std::size_t i = 0; i < means.size(); ++i) moved[i].mean = means[i];
  return moved;
}

}  // namespace turnout::routing
