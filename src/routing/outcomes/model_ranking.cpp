#include "routing/outcomes/model_ranking.h"

#include <algorithm>
#include <functional>
#include <limits>

namespace turnout::routing {
namespace {

double worth_of(const Forecast& forecast, const Terms& terms, std::size_t model) {
  const std::size_t best = terms.permitted[0];
  const Forecast::OfModel& expected = forecast.models[model];
  if (!terms.price || forecast.is_strange() || (!expected.is_tried && model != best))
    return -std::numeric_limits<double>::infinity();
  const double extra = terms.extra_costs.empty() ? 0 : terms.extra_costs[model];
  return assumed_quality(forecast, model, best) - *terms.price * (expected.cost + extra);
}

}  // namespace

float assumed_quality(const Forecast& forecast, std::size_t model, std::size_t best) {
  if (forecast.models[model].is_tried) return forecast.models[model].quality;
  return model == best ? 1 : 0;
}

std::size_t choose_among(const Forecast& forecast, const Terms& terms) {
  return *std::ranges::max_element(terms.permitted, {},
                                   [&](std::size_t model) { return worth_of(forecast, terms, model); });
}

std::vector<std::size_t> rank_models(const Forecast& forecast, const Terms& terms) {
  std::vector<std::size_t> ranked(terms.permitted.begin(), terms.permitted.end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](std::size_t model) { return worth_of(forecast, terms, model); });
  return ranked;
}

}  // namespace turnout::routing
