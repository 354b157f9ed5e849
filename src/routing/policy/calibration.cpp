#include "routing/policy/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "routing/policy/logistic.h"

namespace turnout::routing {
namespace {

using Rows = std::vector<const HeldOut*>;

// Subtracting the top score first keeps large scores from losing their differences.
std::vector<float> softmax(std::vector<float> scores, float sharpness) {
  const float top = *std::max_element(scores.begin(), scores.end());
  for (float& score : scores) score = (score - top) * sharpness;
  inference::kernels::active().softmax(scores.data(), scores.size());
  return scores;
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

constexpr double kRejectedShare = 0.025;
// No more rows are rejected than this, however many negatives that would catch.
constexpr double kMaxRejectedShare = 0.04;
// Most requests are in scope, so rejecting a share of them costs more than admitting that share of others.
constexpr double kCostOfRejecting = 3;
constexpr float kRowsWorthThePrior = 10;
// The interquartile range of scope scores where there are too few to measure it.
constexpr float kPriorSpread = 0.3F;

std::size_t index_at(double share, std::size_t count) {
  return static_cast<std::size_t>(share * static_cast<double>(count));
}

// The cheapest cut between the sorted scores of rows and of negatives.
float cut_against(const std::vector<float>& inside, const std::vector<float>& outside, float spread) {
  float cut = 0;
  double least = kCostOfRejecting + 2;
  for (std::size_t rejected = 0; rejected <= index_at(kMaxRejectedShare, inside.size()); ++rejected) {
    const auto kept = std::lower_bound(outside.begin(), outside.end(), inside[rejected]);
    const double cost =
        kCostOfRejecting * static_cast<double>(rejected) / static_cast<double>(inside.size()) +
        static_cast<double>(outside.end() - kept) / static_cast<double>(outside.size());
    if (cost >= least) continue;
    least = cost;
    const float highest_caught = kept == outside.begin() ? inside[rejected] - spread : *std::prev(kept);
    cut = (highest_caught + inside[rejected]) / 2;
  }
  return cut;
}

constexpr float kMinScopeToDecline = 0.25F;

// Good evidence for the best route is as good for a rival that ties with it, so no fit may make that more
// than even odds. The limit rises steeply, and touches only near ties.
double most_confidence(const Scores& scores, std::size_t best) {
  constexpr double kOddsPerLead = 6;
  float rival = -INFINITY;
  for (std::size_t route = 0; route < scores.routes.size(); ++route) {
    if (route != best) rival = std::max(rival, scores.routes[route]);
  }
  return sigmoid(kOddsPerLead * (scores.routes[best] - rival));
}

float weighed_confidence(const Calibration& calibration, const Scores& scores, std::size_t best) {
  if (scores.is_exact_match) return 1;
  double confidence = sigmoid(log_odds_of(calibration.confidence_weights, scores.evidence));
  // A router from before certainty keeps the confidence that its threshold was set on.
  if (!calibration.certainty_weights.empty())
    confidence = std::min(confidence, most_confidence(scores, best));
  // The best of n routes cannot be less likely than 1 / n.
  return static_cast<float>(std::max(confidence, 1 / static_cast<double>(scores.routes.size())));
}

float chance_of_a_route(const Calibration& calibration, const Scores& scores, float in_scope) {
  if (calibration.certainty_weights.empty()) return calibration.scope_floor > 0 ? 1 : in_scope;
  const float chance =
      scores.is_exact_match
          ? 1
          : static_cast<float>(sigmoid(log_odds_of(calibration.certainty_weights, scores.scope_evidence)));
  return in_scope < 0.5F ? std::min(chance, in_scope) : chance;
}

}  // namespace

Prediction prediction_of(const Calibration& calibration, const Scores& scores) {
  const auto finite = [](float score) { return std::isfinite(score); };
  const bool weighs_evidence = !calibration.confidence_weights.empty();
  if (!std::all_of(scores.routes.begin(), scores.routes.end(), finite) || !finite(scores.scope) ||
      calibration.confidence_weights.size() > scores.evidence.size() + 1 ||
      calibration.certainty_weights.size() > scores.scope_evidence.size() + 1) {
    fail("the router's scores do not fit its calibration; train it again");
  }
  Prediction prediction{best_route(scores)};
  prediction.confidence = weighs_evidence ? weighed_confidence(calibration, scores, prediction.route)
                                          : softmax(scores.routes, calibration.sharpness)[prediction.route];
  const double above =
      sigmoid(static_cast<double>(calibration.scope_slope) * (scores.scope - calibration.scope_midpoint));
  prediction.in_scope = static_cast<float>(calibration.scope_floor + (1 - calibration.scope_floor) * above);
  prediction.scope_score = scores.scope;
  // A text that is far from every route cannot be said to decline one.
  prediction.stance = prediction.in_scope >= kMinScopeToDecline ? scores.stance : Stance::kAsks;
  const float chance = chance_of_a_route(calibration, scores, prediction.in_scope);
  prediction.declining = scores.declining;
  prediction.certainty_as_request = prediction.confidence * chance;
  if (prediction.stance != Stance::kDeclines)
    prediction.certainty = prediction.certainty_as_request * (1 - scores.declining);
  if (!calibration.certainty_weights.empty()) prediction.near_miss = 1 - chance;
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

void fit_confidence(std::span<const HeldOut> rows, std::span<const WeightPrior> prior,
                    Calibration& calibration) {
  Rows labelled;
  std::vector<Observation> observations;
  for (const HeldOut& row : rows) {
    if (row.route == kNoRoute) continue;
    labelled.push_back(&row);
    observations.push_back({row.scores.evidence, best_route(row.scores) == row.route});
  }
  calibration.sharpness = fit_sharpness(labelled);
  if (!prior.empty()) calibration.confidence_weights = fit_logistic(observations, prior);
}

void fit_scope(std::span<const HeldOut> rows, std::optional<float> prior, Calibration& calibration) {
  std::vector<float> inside;
  std::vector<float> outside;
  for (const HeldOut& row : rows) (row.route == kNoRoute ? outside : inside).push_back(row.scores.scope);
  std::sort(inside.begin(), inside.end());
  std::sort(outside.begin(), outside.end());

  const auto count = static_cast<float>(inside.size());
  float spread = inside.empty() ? 0 : inside[inside.size() * 3 / 4] - inside[inside.size() / 4];
  float threshold = inside.empty() ? prior.value_or(0) : inside[index_at(kRejectedShare, inside.size())];
  if (prior) {
    const float trust = count / (count + kRowsWorthThePrior);
    spread = trust * spread + (1 - trust) * kPriorSpread;
    threshold = std::min(threshold, trust * threshold + (1 - trust) * *prior);
  }
  if (spread <= 1e-12F) return;
  if (!inside.empty() && !outside.empty()) {
    const float cut = cut_against(inside, outside, spread);
    threshold = prior ? std::max(threshold, cut) : cut;
  }
  calibration.scope_floor = prior || !outside.empty() ? 0 : 0.5F;
  calibration.scope_slope = 3 / spread;
  calibration.scope_midpoint = threshold;
}

void follow_scope(std::span<const float> early, std::span<const float> last, const Calibration& of_last,
                  Calibration& calibration) {
  const auto count = static_cast<double>(early.size());
  const double early_mean = std::accumulate(early.begin(), early.end(), 0.0) / count;
  const double last_mean = std::accumulate(last.begin(), last.end(), 0.0) / count;
  double covariance = 0;
  double variance = 1e-9;
  for (std::size_t i = 0; i < early.size(); ++i) {
    covariance += (early[i] - early_mean) * (last[i] - last_mean);
    variance += (early[i] - early_mean) * (early[i] - early_mean);
  }
  const double gain = std::max(covariance / variance, 1e-3);
  calibration.scope_floor = of_last.scope_floor;
  calibration.scope_slope = static_cast<float>(of_last.scope_slope * gain);
  calibration.scope_midpoint = static_cast<float>(early_mean + (of_last.scope_midpoint - last_mean) / gain);
}

}  // namespace turnout::routing
