#include "analysis/compare/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/eval/routing_report.h"

namespace turnout::analysis {
namespace {

using Samples = std::map<std::string, std::vector<double>>;

std::map<std::string, Spread> spreads_of(const Samples& samples) {
  std::map<std::string, Spread> spreads;
  for (const auto& [name, values] : samples) spreads[name] = spread_of(values);
  return spreads;
}

}  // namespace

Spread spread_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : 0, values.size()};
}

TestScores summarise(std::string test, std::span<const Evaluation> seeds) {
  Samples scores;
  Samples recall;
  for (const Evaluation& seed : seeds) {
    const auto add = [&](const std::string& name, std::optional<double> value) {
      if (value) scores[name].push_back(*value);
    };
    const auto add_share = [&](const char* name, std::size_t part, std::size_t whole) {
      if (whole > 0) add(name, static_cast<double>(part) / static_cast<double>(whole));
    };
    const RoutingScores routing = routing_scores(seed.routing);
    for (const RoutingFigure& figure : kRoutingFigures) {
      if (const std::optional<Rate>& rate = routing.*figure.rate) add(rate_key(figure), rate->share);
    }
    add("balanced", routing.balanced);
    add("certainty_error", seed.certainty_error);
    add_share("routed_rate", seed.routed, seed.examples);
    add_share("rejected_rate", seed.rejected, seed.examples);
    add_share("negatives_routed_rate", seed.negatives_routed, seed.negatives);
    add("routed_error", seed.routed_error);
    if (seed.examples == 0) continue;
    add("accuracy", seed.accuracy);
    add("balanced_accuracy", seed.balanced_accuracy);
    add("top_3", seed.top_3);
    add("top_5", seed.top_5);
    add("top_10", seed.top_10);
    add("calibration_error", seed.calibration_error);
    add("confidence_right", seed.confidence_right);
    add("confidence_wrong", seed.confidence_wrong);

    add("scope_auroc", seed.scope_auroc);
    for (const RouteScore& route : seed.routes) {
      if (route.recall) recall[route.route].push_back(*route.recall);
    }
  }
  return {std::move(test), std::ranges::max_element(seeds, {}, &Evaluation::examples)->examples,
          spreads_of(scores), spreads_of(recall)};
}

}  // namespace turnout::analysis
