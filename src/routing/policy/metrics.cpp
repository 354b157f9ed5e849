#include "routing/policy/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

namespace turnout::routing {
namespace {

constexpr std::size_t kListedConfusions = 10;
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

std::optional<Rate> rate_of(std::size_t count, std::size_t total) {
  if (total == 0) return std::nullopt;
  constexpr double kZ = 1.959963984540054;
  const auto hits = static_cast<double>(count);
  const double spread = kZ * std::sqrt(hits * share(total - count, total) + kZ * kZ / 4);
  const double centre = hits + kZ * kZ / 2;
  const double scale = static_cast<double>(total) + kZ * kZ;
  return Rate{count, total, share(count, total), count == 0 ? 0 : (centre - spread) / scale,
              count == total ? 1 : (centre + spread) / scale};
}

// How well a probability that the first candidate is right agrees with how often it is.
struct Reliability {
  std::vector<ConfidenceBin> bins;
  std::optional<double> error{};
  std::optional<double> mean_right{};
  std::optional<double> mean_wrong{};
};

Reliability reliability_of(std::span<const Outcome> outcomes, float Outcome::* probability,
                           bool with_negatives) {
  Reliability found{std::vector<ConfidenceBin>(kCalibrationBins)};
  std::array<double, 2> sums{};  // of the wrong and of the right
  std::array<double, 2> counts{};
  double rows = 0;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.expected && !with_negatives) continue;
    ++rows;
    if (outcome.ranked.empty()) continue;
    const double claimed = outcome.*probability;
    const int place = static_cast<int>(std::ceil(claimed * kCalibrationBins)) - 1;
    ConfidenceBin& bin = found.bins[std::clamp(place, 0, kCalibrationBins - 1)];
    const std::size_t side = is_right(outcome) ? 1 : 0;
    ++(side == 1 ? bin.right : bin.wrong);
    bin.confidence += claimed;
    sums[side] += claimed;
    ++counts[side];
  }
  if (counts[0] > 0) found.mean_wrong = sums[0] / counts[0];
  if (counts[1] > 0) found.mean_right = sums[1] / counts[1];

  // A bin's gap between the probability and the accuracy, times its size, is the sum of its rows' gaps.
  double gaps = 0;
  for (ConfidenceBin& bin : found.bins) {
    gaps += std::abs(bin.confidence - static_cast<double>(bin.right));
    if (bin.right + bin.wrong > 0) bin.confidence /= static_cast<double>(bin.right + bin.wrong);
  }
  if (rows > 0) found.error = gaps / rows;
  return found;
}

void score_confidence(std::span<const Outcome> outcomes, Evaluation& evaluation) {
  Reliability found = reliability_of(outcomes, &Outcome::confidence, /*with_negatives=*/false);
  evaluation.confidence_bins = std::move(found.bins);
  evaluation.calibration_error = found.error;
  evaluation.confidence_right = found.mean_right;
  evaluation.confidence_wrong = found.mean_wrong;
}

void score_certainty(std::span<const Outcome> outcomes, Evaluation& evaluation) {
  Reliability found = reliability_of(outcomes, &Outcome::certainty, /*with_negatives=*/true);
  evaluation.certainty_bins = std::move(found.bins);
  evaluation.certainty_error = found.error;
  evaluation.certainty_right = found.mean_right;
  evaluation.certainty_wrong = found.mean_wrong;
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

void count_as_routed(bool has_route, bool is_its_route, RoutingCounts& counts) {
  if (!has_route) {
    ++counts.negatives_routed;
  } else {
    ++(is_its_route ? counts.routed_right : counts.routed_wrong);
  }
}

std::vector<RiskPoint> risk_curve(std::span<const Outcome> outcomes, const RoutingCounts& all) {
  std::vector<const Outcome*> order;
  for (const Outcome& outcome : outcomes) {
    if (outcome.verdict != Verdict::kOutOfScope) order.push_back(&outcome);
  }
  std::ranges::sort(order, std::ranges::greater(), &Outcome::certainty);
  std::vector<RiskPoint> curve;
  RoutingCounts counts{.examples = all.examples, .negatives = all.negatives};
  float confidence = 1;
  std::size_t step_reached = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Outcome& outcome = *order[i];
    count_as_routed(outcome.expected.has_value(), is_right(outcome), counts);
    confidence = std::min(confidence, outcome.confidence);
    const std::size_t routed = counts.routed_right + counts.routed_wrong;
    const std::size_t step = routed * kCurveSteps / all.examples;
    // No threshold can part equal certainties.
    const bool is_last = i + 1 == order.size();
    if (!is_last && (step == step_reached || order[i + 1]->certainty == outcome.certainty)) continue;
    curve.push_back({confidence, share(routed, all.examples), share(i + 1 - counts.routed_right, i + 1),
                     outcome.certainty, counts});
    step_reached = step;
  }
  return curve;
}

// Fills the fields that an Evaluation and a GroupScore both have.
void score_verdicts_and_accuracy(std::span<const Outcome> outcomes, auto& scores) {
  RoutingCounts& counts = scores.routing;
  for (const Outcome& outcome : outcomes) {
    ++(outcome.expected ? counts.examples : counts.negatives);
    if (mistake_in(outcome) == Mistake::Kind::kRejected) ++scores.rejected;
    if (outcome.verdict == Verdict::kRouted)
      count_as_routed(outcome.expected.has_value(), is_right(outcome), counts);
  }
  scores.examples = counts.examples;
  scores.routed = counts.routed_right + counts.routed_wrong;
  scores.negatives = counts.negatives;
  scores.negatives_routed = counts.negatives_routed;
  const Rate accuracy = rate_of(right_within(outcomes, 1), counts.examples).value_or(Rate());
  scores.accuracy = accuracy.share;
  scores.accuracy_low = accuracy.low;
  scores.accuracy_high = accuracy.high;
}

}  // namespace

std::optional<double> share_of(std::size_t part, std::size_t whole) {
  return whole > 0 ? std::optional(share(part, whole)) : std::nullopt;
}

Outcome outcome_of(const Example& example, const Decision& decision) {
  Outcome outcome{example.route, {}, decision.verdict, 0, decision.in_scope};
  if (!has_answer(decision)) return outcome;
  outcome.confidence = decision.confidence;
  outcome.certainty = decision.certainty;
  for (const Candidate& candidate : decision.candidates) outcome.ranked.push_back(candidate.route);
  return outcome;
}

std::optional<Mistake::Kind> mistake_in(const Outcome& outcome) {
  if (outcome.expected && outcome.verdict == Verdict::kOutOfScope) return Mistake::Kind::kRejected;
  if (outcome.expected && !is_right(outcome)) return Mistake::Kind::kWrongRoute;
  if (!outcome.expected && outcome.verdict == Verdict::kRouted) return Mistake::Kind::kWronglyRouted;
  if (outcome.expected && outcome.verdict == Verdict::kAmbiguous) return Mistake::Kind::kNotRouted;
  return std::nullopt;
}

void count_routing(const std::optional<std::string>& expected, const std::optional<std::string>& route,
                   RoutingCounts& counts) {
  ++(expected ? counts.examples : counts.negatives);
  if (route) count_as_routed(expected.has_value(), route == expected, counts);
}

Evaluation score_outcomes(std::span<const Outcome> outcomes) {
  Evaluation evaluation;
  score_verdicts_and_accuracy(outcomes, evaluation);
  if (const std::optional<Rate> wrong = routing_scores(evaluation.routing).wrong_among_routed)
    evaluation.routed_error = wrong->share;
  evaluation.scope_auroc = scope_auroc(outcomes);
  score_certainty(outcomes, evaluation);
  const std::size_t total = evaluation.examples;
  if (total == 0) return evaluation;
  evaluation.top_3 = share(right_within(outcomes, 3), total);
  evaluation.top_5 = share(right_within(outcomes, 5), total);
  evaluation.top_10 = share(right_within(outcomes, 10), total);
  score_confidence(outcomes, evaluation);
  score_routes(outcomes, evaluation);
  evaluation.confusions = commonest_confusions(outcomes);
  evaluation.risk_curve = risk_curve(outcomes, evaluation.routing);
  return evaluation;
}

GroupScore score_group(std::span<const Outcome> outcomes) {
  GroupScore group;
  score_verdicts_and_accuracy(outcomes, group);
  return group;
}

}  // namespace turnout::routing

turnout::RoutingScores turnout::routing_scores(const RoutingCounts& counts) {
  const std::size_t wrong = counts.routed_wrong + counts.negatives_routed;
  RoutingScores scores{routing::rate_of(counts.routed_right, counts.examples),
                       routing::rate_of(counts.negatives - counts.negatives_routed, counts.negatives),
                       routing::rate_of(wrong, wrong + counts.routed_right), std::nullopt};
  if (scores.routed_right && scores.stopped)
    scores.balanced = (scores.routed_right->share + scores.stopped->share) / 2;
  return scores;
}

bool turnout::has_answer(const Decision& decision) {
  return !decision.candidates.empty() && (decision.tokens > 0 || decision.verdict != Verdict::kOutOfScope);
}
