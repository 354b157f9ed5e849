#include "routing/policy/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>
#include <utility>

namespace turnout::routing {
namespace {

constexpr std::size_t kListedConfusions = 10;
constexpr double kIntervalTail = 0.025;
constexpr int kCalibrationBins = 15;
constexpr std::size_t kCurveSteps = 100;

struct RouteCounts {
  std::size_t expected = 0;
  std::size_t predicted = 0;
  std::size_t right = 0;
};

double share(std::size_t part, std::size_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

bool is_right(const Outcome& outcome) {
  return !outcome.ranked.empty() && outcome.ranked.front() == outcome.expected;
}

// The number right in a resample is binomial, so the percentiles that endless resampling would reach can be
// summed directly. That needs no random numbers, and only arithmetic that rounds the same everywhere.
std::pair<double, double> bootstrap_interval(std::size_t right, std::size_t total) {
  if (right == 0 || right == total) return {share(right, total), share(right, total)};
  const double odds = share(right, total - right);
  std::vector<double> mass(total + 1);
  mass[right] = 1;  // the mode, so nothing overflows
  for (std::size_t k = right; k < total; ++k) mass[k + 1] = mass[k] * odds * share(total - k, k + 1);
  for (std::size_t k = right; k > 0; --k) mass[k - 1] = mass[k] / odds * share(k, total - k + 1);
  std::partial_sum(mass.begin(), mass.end(), mass.begin());
  const auto percentile = [&](double level) {
    return share(std::ranges::lower_bound(mass, level * mass.back()) - mass.begin(), total);
  };
  return {percentile(kIntervalTail), percentile(1 - kIntervalTail)};
}

std::size_t right_within(std::span<const Outcome> outcomes, std::size_t places) {
  return std::ranges::count_if(outcomes, [&](const Outcome& outcome) {
    const auto best = std::span(outcome.ranked).first(std::min(places, outcome.ranked.size()));
    return std::ranges::find(best, outcome.expected) != best.end();
  });
}

void score_routes(std::span<const Outcome> outcomes, Evaluation& evaluation) {
  std::map<std::string_view, RouteCounts> routes;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.expected) continue;
    ++routes[*outcome.expected].expected;
    if (outcome.ranked.empty()) continue;
    RouteCounts& first = routes[outcome.ranked.front()];
    ++first.predicted;
    if (is_right(outcome)) ++first.right;
  }
  double recall_sum = 0;
  double f1_sum = 0;
  std::size_t routes_in_data = 0;
  for (const auto& [name, counts] : routes) {
    const auto& [expected, predicted, right] = counts;
    evaluation.routes.push_back({std::string(name), expected, predicted, share_of(right, predicted),
                                 share_of(right, expected), share(2 * right, expected + predicted)});
    f1_sum += evaluation.routes.back().f1;
    if (expected == 0) continue;
    recall_sum += share(right, expected);
    ++routes_in_data;
  }
  evaluation.balanced_accuracy = recall_sum / static_cast<double>(routes_in_data);
  evaluation.macro_f1 = f1_sum / static_cast<double>(routes.size());
}

// Ties are in the order of their names.
std::vector<Confusion> commonest_confusions(std::span<const Outcome> outcomes) {
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> counts;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.expected || outcome.ranked.empty() || is_right(outcome)) continue;
    ++counts[{*outcome.expected, outcome.ranked.front()}];
  }
  std::vector<Confusion> confusions;
  confusions.reserve(counts.size());
  for (const auto& [routes, count] : counts)
    confusions.push_back({std::string(routes.first), std::string(routes.second), count});
  std::ranges::sort(confusions, [](const Confusion& a, const Confusion& b) {
    return std::tie(b.count, a.expected, a.predicted) < std::tie(a.count, b.expected, b.predicted);
  });
  confusions.resize(std::min(confusions.size(), kListedConfusions));
  return confusions;
}

std::pair<double, double> wilson_interval(std::size_t right, std::size_t total) {
  constexpr double kZ = 1.959963984540054;
  const auto hits = static_cast<double>(right);
  const double spread = kZ * std::sqrt(hits * share(total - right, total) + kZ * kZ / 4);
  const double centre = hits + kZ * kZ / 2;
  const double scale = static_cast<double>(total) + kZ * kZ;
  return {right == 0 ? 0 : (centre - spread) / scale, right == total ? 1 : (centre + spread) / scale};
}

void score_confidence(std::span<const Outcome> outcomes, Evaluation& evaluation) {
  std::vector<ConfidenceBin>& bins = evaluation.confidence_bins;
  bins.resize(kCalibrationBins);
  std::array<double, 2> sums{};  // of the wrong and of the right
  std::array<double, 2> counts{};
  for (const Outcome& outcome : outcomes) {
    if (!outcome.expected || outcome.ranked.empty()) continue;
    const double confidence = outcome.confidence;
    const int place = static_cast<int>(std::ceil(confidence * kCalibrationBins)) - 1;
    ConfidenceBin& bin = bins[std::clamp(place, 0, kCalibrationBins - 1)];
    const std::size_t side = is_right(outcome) ? 1 : 0;
    ++(side == 1 ? bin.right : bin.wrong);
    bin.confidence += confidence;
    sums[side] += confidence;
    ++counts[side];
  }
  if (counts[0] > 0) evaluation.confidence_wrong = sums[0] / counts[0];
  if (counts[1] > 0) evaluation.confidence_right = sums[1] / counts[1];

  // A bin's gap between confidence and accuracy, times its size, is the sum of its rows' gaps.
  double gaps = 0;
  for (ConfidenceBin& bin : bins) {
    gaps += std::abs(bin.confidence - static_cast<double>(bin.right));
    if (bin.right + bin.wrong > 0) bin.confidence /= static_cast<double>(bin.right + bin.wrong);
  }
  evaluation.calibration_error = gaps / static_cast<double>(evaluation.examples);
}

// The share of the pairs of an example and a negative that are in the right order. A tie counts half.
std::optional<double> scope_auroc(std::span<const Outcome> outcomes) {
  std::vector<float> inside;
  std::vector<float> outside;
  for (const Outcome& outcome : outcomes) (outcome.expected ? inside : outside).push_back(outcome.in_scope);
  std::ranges::sort(outside);
  std::size_t halves = 0;
  for (const float score : inside) {
    const auto [first_tie, first_above] = std::equal_range(outside.begin(), outside.end(), score);
    halves += (first_tie - outside.begin()) + (first_above - outside.begin());
  }
  return share_of(halves, 2 * inside.size() * outside.size());
}

std::vector<RiskPoint> risk_curve(std::span<const Outcome> outcomes, std::size_t examples) {
  std::vector<const Outcome*> order;
  for (const Outcome& outcome : outcomes) {
    if (outcome.verdict != Verdict::kOutOfScope) order.push_back(&outcome);
  }
  std::ranges::sort(order, std::ranges::greater(), &Outcome::confidence);
  std::vector<RiskPoint> curve;
  std::size_t routed = 0;
  std::size_t wrong = 0;
  std::size_t step_reached = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (order[i]->expected) ++routed;
    if (!is_right(*order[i])) ++wrong;
    const std::size_t step = routed * kCurveSteps / examples;
    // No threshold can part equal confidences.
    const bool is_last = i + 1 == order.size();
    if (!is_last && (step == step_reached || order[i + 1]->confidence == order[i]->confidence)) continue;
    curve.push_back({order[i]->confidence, share(routed, examples), share(wrong, i + 1)});
    step_reached = step;
  }
  return curve;
}

// Fills the counts that an Evaluation and a GroupScore both have. Returns how many routed rows are wrong.
std::size_t count_verdicts(std::span<const Outcome> outcomes, auto& scores) {
  std::size_t wrong = 0;
  for (const Outcome& outcome : outcomes) {
    ++(outcome.expected ? scores.examples : scores.negatives);
    if (mistake_in(outcome) == Mistake::Kind::kRejected) ++scores.rejected;
    if (outcome.verdict != Verdict::kRouted) continue;
    ++(outcome.expected ? scores.routed : scores.negatives_routed);
    if (!is_right(outcome)) ++wrong;
  }
  return wrong;
}

}  // namespace

std::optional<double> share_of(std::size_t part, std::size_t whole) {
  return whole > 0 ? std::optional(share(part, whole)) : std::nullopt;
}

Outcome outcome_of(const Example& example, const Decision& decision) {
  Outcome outcome{example.route, {}, decision.verdict, 0, decision.in_scope};
  if (!has_answer(decision)) return outcome;
  outcome.confidence = decision.confidence;
  for (const Candidate& candidate : decision.candidates) outcome.ranked.push_back(candidate.route);
  return outcome;
}

std::optional<Mistake::Kind> mistake_in(const Outcome& outcome) {
  if (outcome.expected && outcome.verdict == Verdict::kOutOfScope) return Mistake::Kind::kRejected;
  if (outcome.expected && !is_right(outcome)) return Mistake::Kind::kWrongRoute;
  if (!outcome.expected && outcome.verdict == Verdict::kRouted) return Mistake::Kind::kWronglyRouted;
  return std::nullopt;
}

Evaluation score_outcomes(std::span<const Outcome> outcomes) {
  Evaluation evaluation;
  const std::size_t wrong = count_verdicts(outcomes, evaluation);
  evaluation.routed_error = share_of(wrong, evaluation.routed + evaluation.negatives_routed);
  evaluation.scope_auroc = scope_auroc(outcomes);
  const std::size_t total = evaluation.examples;
  if (total == 0) return evaluation;
  const std::size_t right = right_within(outcomes, 1);
  evaluation.accuracy = share(right, total);
  std::tie(evaluation.accuracy_low, evaluation.accuracy_high) = bootstrap_interval(right, total);
  evaluation.top_3 = share(right_within(outcomes, 3), total);
  evaluation.top_5 = share(right_within(outcomes, 5), total);
  evaluation.top_10 = share(right_within(outcomes, 10), total);
  score_confidence(outcomes, evaluation);
  score_routes(outcomes, evaluation);
  evaluation.confusions = commonest_confusions(outcomes);
  evaluation.risk_curve = risk_curve(outcomes, total);
  return evaluation;
}

GroupScore score_group(std::span<const Outcome> outcomes) {
  GroupScore group;
  count_verdicts(outcomes, group);
  if (group.examples == 0) return group;
  const std::size_t right = right_within(outcomes, 1);
  group.accuracy = share(right, group.examples);
  std::tie(group.accuracy_low, group.accuracy_high) = wilson_interval(right, group.examples);
  return group;
}

}  // namespace turnout::routing

bool turnout::has_answer(const Decision& decision) {
  return !decision.candidates.empty() && (decision.tokens > 0 || decision.verdict != Verdict::kOutOfScope);
}
