#include "routing/policy/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "routing/linalg/factorise.h"

namespace turnout::routing {
namespace {

using Rows = std::vector<const HeldOut*>;

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

// Subtracting the top score first keeps large scores from losing their differences.
std::vector<float> softmax(std::vector<float> scores, float sharpness) {
  const float top = *std::max_element(scores.begin(), scores.end());
  for (float& score : scores) score = (score - top) * sharpness;
  inference::kernels::active().softmax(scores.data(), scores.size());
  return scores;
}

template <typename Weight>
double chance_right(const std::vector<Weight>& weights, const std::vector<float>& evidence) {
  return sigmoid(std::inner_product(evidence.begin(), evidence.end(), weights.begin(),
                                    static_cast<double>(weights.back())));
}

// The slope of the cross-entropy in the sharpness. The targets allow for one unseen mistake (Laplace's rule),
// so that rows which are all right do not ask for certainty.
double loss_slope(const Rows& rows, float sharpness) {
  const double doubt = 1 / static_cast<double>(rows.size() + 2);
  double slope = 0;
  for (const HeldOut* row : rows) {
    const std::vector<float>& scores = row->scores.routes;
    const std::vector<float> probabilities = softmax(scores, sharpness);
    const double target = doubt / static_cast<double>(scores.size() - 1);
    for (std::size_t other = 0; other < scores.size(); ++other)
      slope += (probabilities[other] - target) * (scores[other] - scores[row->route]);
  }
  return slope;
}

float fit_sharpness(const Rows& rows) {
  double range = 0;
  for (const HeldOut* row : rows) {
    const auto [least, most] = std::minmax_element(row->scores.routes.begin(), row->scores.routes.end());
    range += (*most - *least) / static_cast<double>(rows.size());
  }
  if (range < 1e-12) return 1;
  // The loss is convex, so bisect its slope. The lower end keeps routes apart even if the rows show no skill.
  double low = std::log(0.1 / range);
  double high = std::log(1e5 / range);
  for (int step = 0; step < 16; ++step) {
    const double middle = (low + high) / 2;
    (loss_slope(rows, static_cast<float>(std::exp(middle))) < 0 ? low : high) = middle;
  }
  return static_cast<float>(std::exp((low + high) / 2));
}

// Logistic regression with a unit Gaussian prior around `prior`, by Newton's method.
std::vector<float> fit_weights(const Rows& rows, std::span<const float> prior) {
  const std::size_t size = prior.size();
  std::vector<double> weights(prior.begin(), prior.end());
  for (int iteration = 0; iteration < 50; ++iteration) {
    std::vector<double> curvature(size * size);
    std::vector<double> slope(size);
    for (std::size_t i = 0; i < size; ++i) {
      curvature[i * size + i] = 1;
      slope[i] = weights[i] - prior[i];
    }
    for (const HeldOut* row : rows) {
      const std::vector<float>& evidence = row->scores.evidence;
      const auto input = [&](std::size_t i) { return i < evidence.size() ? evidence[i] : 1.0; };
      const double chance = chance_right(weights, evidence);
      const double error = chance - (best_route(row->scores) == row->route ? 1 : 0);
      for (std::size_t i = 0; i < size; ++i) {
        slope[i] += error * input(i);
        for (std::size_t j = 0; j <= i; ++j)
          curvature[i * size + j] += chance * (1 - chance) * input(i) * input(j);
      }
    }
    const std::vector<double> step = solve_positive(std::move(curvature), std::move(slope));
    const double length = std::sqrt(std::inner_product(step.begin(), step.end(), step.begin(), 0.0));
    // Far from the optimum a whole step can overshoot.
    for (std::size_t i = 0; i < size; ++i) weights[i] -= step[i] / (1 + length);
    if (length < 1e-5) break;
  }
  return {weights.begin(), weights.end()};
}

}  // namespace

Prediction prediction_of(const Calibration& calibration, const Scores& scores) {
  const auto finite = [](float score) { return std::isfinite(score); };
  const bool weighs_evidence = !calibration.confidence_weights.empty();
  if (!std::all_of(scores.routes.begin(), scores.routes.end(), finite) || !finite(scores.scope) ||
      (weighs_evidence && calibration.confidence_weights.size() != scores.evidence.size() + 1)) {
    fail("the router's scores do not fit its calibration; train it again");
  }
  Prediction prediction{best_route(scores)};
  // The best of n routes cannot be less likely than 1 / n.
  prediction.confidence =
      weighs_evidence
          ? static_cast<float>(std::max(chance_right(calibration.confidence_weights, scores.evidence),
                                        1 / static_cast<double>(scores.routes.size())))
          : softmax(scores.routes, calibration.sharpness)[prediction.route];
  if (scores.is_exact_match && weighs_evidence) prediction.confidence = 1;
  const double above =
      sigmoid(static_cast<double>(calibration.scope_slope) * (scores.scope - calibration.scope_midpoint));
  prediction.in_scope = static_cast<float>(calibration.scope_floor + (1 - calibration.scope_floor) * above);
  prediction.scope_score = scores.scope;
  return prediction;
}

std::vector<float> probabilities_of(const Calibration& calibration, const Scores& scores,
                                    const Prediction& prediction) {
  if (calibration.confidence_weights.empty()) return softmax(scores.routes, calibration.sharpness);

  // The others share what the confidence leaves, evened out as far as it takes to keep them below it.
  std::vector<float> others = scores.routes;
  const auto best = static_cast<std::ptrdiff_t>(prediction.route);
  others.erase(others.begin() + best);
  others = softmax(std::move(others), calibration.sharpness);
  const float left = 1 - prediction.confidence;
  const float even = left / static_cast<float>(others.size());
  const float second = left * *std::max_element(others.begin(), others.end());
  const float uneven = second > std::max(prediction.confidence, even)
                           ? std::max(prediction.confidence - even, 0.F) / (second - even)
                           : 1;
  for (float& share : others)
    share = std::min(uneven * left * share + (1 - uneven) * even, prediction.confidence);
  others.insert(others.begin() + best, prediction.confidence);
  return others;
}

float chance_among(const Calibration& calibration, const Scores& scores, const Prediction& prediction,
                   std::span<const std::size_t> routes) {
  std::vector<float> others = scores.routes;
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(prediction.route));
  others = softmax(std::move(others), calibration.sharpness);
  float share = 0;
  for (const std::size_t route : routes) {
    if (route != prediction.route) share += others[route < prediction.route ? route : route - 1];
  }
  return std::min(prediction.confidence + (1 - prediction.confidence) * share, 1.F);
}

void fit_confidence(std::span<const HeldOut> rows, std::span<const float> prior, Calibration& calibration) {
  Rows labelled;
  for (const HeldOut& row : rows) {
    if (row.route != kNoRoute) labelled.push_back(&row);
  }
  calibration.sharpness = fit_sharpness(labelled);
  if (!prior.empty()) calibration.confidence_weights = fit_weights(labelled, prior);
}

}  // namespace turnout::routing
