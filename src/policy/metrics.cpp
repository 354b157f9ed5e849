#include "policy/metrics.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <string_view>
#include <utility>

namespace turnout {
namespace {

constexpr std::size_t kListedConfusions = 10;
constexpr double kIntervalTail = 0.025;

struct RouteCounts {
  std::size_t expected = 0;
  std::size_t predicted = 0;
  std::size_t right = 0;
};

double share(std::size_t part, std::size_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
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
  for (const auto& [expected, ranked] : outcomes) {
    ++routes[expected].expected;
    if (ranked.empty()) continue;
    RouteCounts& first = routes[ranked.front()];
    ++first.predicted;
    if (ranked.front() == expected) ++first.right;
  }
  double recall_sum = 0;
  double f1_sum = 0;
  std::size_t routes_in_data = 0;
  for (const auto& [name, counts] : routes) {
    f1_sum += share(2 * counts.right, counts.expected + counts.predicted);
    if (counts.expected == 0) continue;
    recall_sum += share(counts.right, counts.expected);
    ++routes_in_data;
  }
  evaluation.balanced_accuracy = recall_sum / static_cast<double>(routes_in_data);
  evaluation.macro_f1 = f1_sum / static_cast<double>(routes.size());
}

// Ties are in the order of their names.
std::vector<Confusion> commonest_confusions(std::span<const Outcome> outcomes) {
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> counts;
  for (const auto& [expected, ranked] : outcomes) {
    if (!ranked.empty() && ranked.front() != expected) ++counts[{expected, ranked.front()}];
  }
  std::vector<Confusion> confusions;
  confusions.reserve(counts.size());
  for (const auto& [routes, count] : counts) {
    confusions.push_back({std::string(routes.first), std::string(routes.second), count});
  }
  std::ranges::stable_sort(confusions, std::ranges::greater(), &Confusion::count);
  confusions.resize(std::min(confusions.size(), kListedConfusions));
  return confusions;
}

}  // namespace

Evaluation score_outcomes(std::span<const Outcome> outcomes) {
  Evaluation evaluation;
  const std::size_t total = outcomes.size();
  if (total == 0) return evaluation;
  const std::size_t right = right_within(outcomes, 1);
  const auto [low, high] = bootstrap_interval(right, total);
  evaluation.examples = total;
  evaluation.accuracy = share(right, total);
  evaluation.accuracy_low = low;
  evaluation.accuracy_high = high;
  evaluation.top_3 = share(right_within(outcomes, 3), total);
  evaluation.top_5 = share(right_within(outcomes, 5), total);
  evaluation.top_10 = share(right_within(outcomes, 10), total);
  score_routes(outcomes, evaluation);
  evaluation.confusions = commonest_confusions(outcomes);
  return evaluation;
}

}  // namespace turnout
