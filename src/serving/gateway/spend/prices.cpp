#include "serving/gateway/spend/prices.h"

#include <algorithm>

namespace turnout::serving::gateway {

const Rates& Price::rates_for(std::int64_t input_tokens) const {
  return std::prev(tiers_.lower_bound(std::max<std::int64_t>(input_tokens, 1)))->second;
}

double Price::cost_of(const Usage& usage) const {
  const Rates& rates = rates_for(usage.input);
  const std::int64_t cached = std::min(usage.cached, usage.input);
  const std::int64_t written = std::min(usage.written, usage.input - cached);
  const auto cost = [](std::int64_t tokens, double rate) { return static_cast<double>(tokens) * rate; };
  return cost(usage.input - cached - written, rates.input) +
         cost(cached, rates.cached_input.value_or(rates.input)) +
         cost(written, rates.cache_write.value_or(rates.input)) + cost(usage.output, rates.output);
}

double cache_loss(const Price& from, const Price& to, std::int64_t tokens) {
  const Rates& before = from.rates_for(tokens);
  const double uncached = std::min(before.input, to.rates_for(tokens).input);
  return static_cast<double>(tokens) * std::max(0.0, uncached - before.cached_input.value_or(before.input));
}

}  // namespace turnout::serving::gateway
