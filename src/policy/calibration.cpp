#include "policy/calibration.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "kernels/dispatch.h"

namespace turnout {
namespace {

// Subtracting the top score first keeps large scores from losing their differences.
void to_probabilities(std::vector<float>& scores, float sharpness) {
  const float top = *std::max_element(scores.begin(), scores.end());
  for (float& score : scores) score = (score - top) * sharpness;
  kernels::active().softmax(scores.data(), scores.size());
}

// The slope of the cross-entropy in the sharpness. The targets allow for one unseen mistake (Laplace's rule),
// so that rows which are all right do not ask for certainty.
double loss_slope(std::span<const HeldOut> held_out, float sharpness) {
  const double doubt = 1 / static_cast<double>(held_out.size() + 2);
  double slope = 0;
  std::vector<float> probabilities;
  for (const auto& [route, scores] : held_out) {
    probabilities = scores.routes;
    to_probabilities(probabilities, sharpness);
    const double target = doubt / static_cast<double>(probabilities.size() - 1);
    for (std::size_t other = 0; other < probabilities.size(); ++other) {
      slope += (probabilities[other] - target) * (scores.routes[other] - scores.routes[route]);
    }
  }
  return slope;
}

}  // namespace

Judgement judge(const Calibration& calibration, Scores scores) {
  if (!std::all_of(scores.routes.begin(), scores.routes.end(),
                   [](float score) { return std::isfinite(score); })) {
    fail("the router's scores are not finite numbers; train it again");
  }
  Judgement judgement{std::move(scores.routes)};
  to_probabilities(judgement.probabilities, calibration.sharpness);
  judgement.confidence = *std::max_element(judgement.probabilities.begin(), judgement.probabilities.end());
  const float odds_against = std::exp(calibration.scope_slope * (calibration.scope_midpoint - scores.scope));
  judgement.in_scope = calibration.scope_floor + (1 - calibration.scope_floor) / (1 + odds_against);
  if (judgement.in_scope >= 0.5F) {
    judgement.verdict =
        judgement.confidence < calibration.least_confidence ? Verdict::kAmbiguous : Verdict::kRouted;
  }
  return judgement;
}

float fit_sharpness(std::span<const HeldOut> held_out) {
  if (held_out.empty()) return 1;
  // The loss is convex, so bisect its slope, on a logarithmic scale: heads' scores differ by many orders.
  double low = -20;
  double high = 20;
  for (int step = 0; step < 20; ++step) {
    const double middle = (low + high) / 2;
    (loss_slope(held_out, static_cast<float>(std::exp(middle))) < 0 ? low : high) = middle;
  }
  return static_cast<float>(std::exp((low + high) / 2));
}

void fit_scope(std::vector<float> in_scope, const std::vector<float>& negatives, Calibration& calibration) {
  if (in_scope.empty()) return;
  std::sort(in_scope.begin(), in_scope.end());
  const float spread = in_scope[in_scope.size() * 3 / 4] - in_scope[in_scope.size() / 4];
  if (spread <= 0) return;
  calibration.scope_slope = 4 / spread;
  calibration.scope_midpoint = in_scope[in_scope.size() / 20];
  calibration.scope_floor = negatives.empty() ? 0.5F : 0;
  if (negatives.empty()) return;

  // The cut with the least sum of the two error rates.
  std::vector<float> sorted = negatives;
  std::sort(sorted.begin(), sorted.end());
  double least = 2;
  for (std::size_t rejected = 0; rejected < in_scope.size(); ++rejected) {
    const auto kept = std::lower_bound(sorted.begin(), sorted.end(), in_scope[rejected]);
    const double error = static_cast<double>(rejected) / static_cast<double>(in_scope.size()) +
                         static_cast<double>(sorted.end() - kept) / static_cast<double>(sorted.size());
    if (error >= least) continue;
    least = error;
    const float highest_caught = kept == sorted.begin() ? in_scope[rejected] - spread : *std::prev(kept);
    calibration.scope_midpoint = (highest_caught + in_scope[rejected]) / 2;
  }
}

}  // namespace turnout
