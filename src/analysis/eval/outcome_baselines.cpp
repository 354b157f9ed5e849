#include "analysis/eval/outcome_baselines.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <utility>

#include "routing/linalg/matrix.h"
#include "routing/outcomes/dial.h"

namespace turnout::analysis {
namespace {

TradeOff trade_off_of(const routing::PolicyValue& value) {
  return {value.kept, value.saving};
}

// Any two ways of choosing can be mixed at random, so the best that some can do is their upper hull.
OutcomeBaseline frontier_of(std::string name, std::vector<TradeOff> points, double kept) {
  std::ranges::sort(points, std::greater(),
                    [](const TradeOff& point) { return std::pair(point.saving, point.kept); });
  OutcomeBaseline baseline{std::move(name)};
  std::vector<TradeOff>& hull = baseline.curve;
  for (const TradeOff& next : points) {
    if (!hull.empty() && next.kept <= hull.back().kept) continue;
    while (hull.size() >= 2) {
      const TradeOff& first = hull[hull.size() - 2];
      const TradeOff& middle = hull.back();
      if ((middle.kept - first.kept) * (first.saving - next.saving) >
          (next.kept - first.kept) * (first.saving - middle.saving))
        break;
      hull.pop_back();
    }
    hull.push_back(next);
  }
  const auto enough = std::ranges::lower_bound(hull, kept, {}, &TradeOff::kept);
  if (enough == hull.end()) return baseline;
  baseline.saving = enough->saving;
  if (enough != hull.begin()) {
    const TradeOff& below = enough[-1];
    baseline.saving =
        std::lerp(below.saving, enough->saving, (kept - below.kept) / (enough->kept - below.kept));
  }
  return baseline;
}

std::vector<std::size_t> rows_by_falling(std::span<const double> keys) {
  std::vector<std::size_t> rows = routing::indices(keys.size());
  std::ranges::stable_sort(rows, std::greater(), [&](std::size_t row) { return keys[row]; });
  return rows;
}

}  // namespace

OutcomeBaseline random_mix(const routing::Estimates& table, std::size_t best, double kept) {
  std::vector<TradeOff> points(table.models());
  for (std::size_t model = 0; model < points.size(); ++model)
    points[model] = trade_off_of(table.value_of_model(model, best));
  return frontier_of("random mix", std::move(points), kept);
}

OutcomeBaseline length_alone(const routing::Estimates& table, std::size_t best, double kept,
                             std::span<const double> lengths) {
  constexpr std::size_t kSteps = 20;
  const std::vector<std::size_t> longest_first = rows_by_falling(lengths);
  std::vector<TradeOff> points;
  for (std::size_t model = 0; model < table.models(); ++model) {
    std::vector<std::size_t> choices(table.rows(), model);
    for (std::size_t step = 0; step <= kSteps; ++step) {
      for (std::size_t i = 0; i < table.rows() * step / kSteps; ++i) choices[longest_first[i]] = best;
      points.push_back(trade_off_of(table.value_of(choices, best)));
    }
  }
  return frontier_of("length alone", std::move(points), kept);
}

OutcomeBaseline oracle_of(const routing::Estimates& table, std::size_t best, double kept) {
  const std::vector<std::size_t> models = routing::indices(table.models());
  std::vector<TradeOff> points{{1, 0}};
  std::vector<std::size_t> choices(table.rows());
  for (const float price : routing::prices_around(table.value_of_model(best, best).cost)) {
    for (std::size_t row = 0; row < choices.size(); ++row) {
      choices[row] = std::ranges::max(models, {}, [&](std::size_t model) {
        return std::pair(table.score(row, model) - price * table.cost(row, model), -table.cost(row, model));
      });
    }
    points.push_back(trade_off_of(table.value_of(choices, best)));
  }
  return frontier_of("oracle", std::move(points), kept);
}

std::optional<double> apgr_of(const routing::Estimates& table, std::size_t best,
                              std::span<const double> priorities) {
  double recovered = 0;
  double area = 0;
  for (const std::size_t row : rows_by_falling(priorities)) {
    const double gain = table.score(row, best) - table.score(row, 1 - best);
    area += recovered + gain / 2;
    recovered += gain;
  }
  if (recovered <= 0) return std::nullopt;
  return area / recovered / static_cast<double>(table.rows());
}

}  // namespace turnout::analysis
