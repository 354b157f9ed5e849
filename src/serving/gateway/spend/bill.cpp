#include "serving/gateway/spend/bill.h"

#include <cmath>

namespace turnout::serving::gateway {
namespace {

std::int64_t in_nanodollars(double dollars) {
  return std::llround(dollars * kNanodollars);
}

// The tokens as they would be had the conversation stayed on one model.
Usage warm(Usage usage, const std::optional<WarmCache>& cache) {
  if (cache) usage.cached = std::max(usage.cached, std::min(cache->tokens, usage.input));
  return usage;
}

// The tokens as they would be at the router's choice, in shadow mode.
Usage as_if_routed(const Bill& bill, Usage usage, bool has_moved) {
  if (has_moved) usage.cached = 0;
  return has_moved || bill.chosen == bill.answered ? usage : warm(usage, bill.cache);
}

void compare(const Settings& settings, const Bill& bill, const Usage& usage, SpendTotals& totals) {
  const Price* routed = bill.chosen ? settings.price_of(*bill.chosen) : nullptr;
  const Price* best = bill.best ? settings.price_of(*bill.best) : nullptr;
  if (routed == nullptr || (best == nullptr && !settings.shadow)) return;
  const bool has_moved = bill.cache && bill.cache->at != bill.chosen;
  const Usage at_choice = settings.shadow ? as_if_routed(bill, usage, has_moved) : usage;
  totals.routed_cost = in_nanodollars(routed->cost_of(at_choice));
  if (bill.is_judges) return;
  totals.compared_requests = 1;
  const bool is_baseline = settings.shadow || (bill.answered == bill.best && !has_moved);
  totals.baseline_cost = is_baseline ? totals.cost : in_nanodollars(best->cost_of(warm(usage, bill.cache)));
  if (!has_moved) return;
  const std::int64_t if_cached = in_nanodollars(routed->cost_of(warm(at_choice, bill.cache)));
  totals.cache_loss = std::max<std::int64_t>(totals.routed_cost - if_cached, 0);
}

}  // namespace

SpendTotals totals_of(const Settings& settings, const Bill& bill) {
  const bool has_stayed = bill.cache && (settings.shadow || bill.cache->at == bill.answered);
  const Usage usage = bill.usage.is_estimated && has_stayed ? warm(bill.usage, bill.cache) : bill.usage;
  const Price* price = settings.price_of(bill.answered);
  SpendTotals totals{.requests = 1,
                     .estimated_requests = usage.is_estimated ? 1 : 0,
                     .unpriced_requests = price == nullptr ? 1 : 0,
                     .input_tokens = usage.input,
                     .cached_tokens = std::min(usage.cached, usage.input),
                     .output_tokens = usage.output};
  if (price == nullptr) return totals;
  totals.cost = in_nanodollars(price->cost_of(usage));
  totals.estimated_cost = usage.is_estimated ? totals.cost : 0;
  compare(settings, bill, usage, totals);
  return totals;
}

}  // namespace turnout::serving::gateway
