// LiteLLM's price list: an object with an entry for each model, whose rates are in dollars a token. It gains
// fields all the time, so unknown ones are ignored.
#include <algorithm>

#include "base/fail.h"
#include "base/file.h"
#include "base/json.h"
#include "base/number.h"
#include "base/utf8.h"
#include "serving/gateway/spend/prices.h"

namespace turnout::serving::gateway {
namespace {

std::optional<double> rate_in(const Json& entry, const std::string& name) {
  const auto found = entry.find(name);
  if (found == entry.end() || !found->is_number()) return std::nullopt;
  const auto rate = found->get<double>();
  return rate >= 0 && rate <= kMaxRate ? std::optional(rate) : std::nullopt;
}

// A tier's field ends in `suffix`, and where it has none, the plain field holds.
std::optional<Rates> rates_in(const Json& entry, const std::string& suffix = "") {
  const auto rate = [&](const std::string& name) {
    const std::optional<double> own = rate_in(entry, name + suffix);
    return own ? own : rate_in(entry, name);
  };
  const std::optional<double> input = rate("input_cost_per_token");
  const std::optional<double> output = rate("output_cost_per_token");
  // The list has zeros both for what is free and for what nobody has filled in.
  if (!input || !output || *input + *output == 0) return std::nullopt;
  return Rates{*input, *output, rate("cache_read_input_token_cost"), rate("cache_creation_input_token_cost")};
}

// As in "input_cost_per_token_above_200k_tokens".
void add_named_tiers(const Json& entry, Price& price) {
  constexpr std::string_view kStart = "input_cost_per_token_above_";
  constexpr std::string_view kEnd = "k_tokens";
  for (const auto& [name, value] : entry.get_ref<const Json::object_t&>()) {
    if (!name.starts_with(kStart) || !name.ends_with(kEnd)) continue;
    const std::string digits = name.substr(kStart.size(), name.size() - kStart.size() - kEnd.size());
    const std::optional<std::uint32_t> thousands = to_number<std::uint32_t>(digits);
    const std::optional<Rates> rates = rates_in(entry, fmt::format("_above_{}{}", digits, kEnd));
    if (thousands && rates) price.add_tier(std::int64_t{1000} * *thousands, *rates);
  }
}

std::optional<Price> price_in(const Json& entry) {
  constexpr double kMaxTokens = 1e12;
  std::optional<Price> price;
  if (const std::optional<Rates> rates = rates_in(entry)) add_named_tiers(entry, price.emplace(*rates));
  for (const Json& tier : entry.value("tiered_pricing", Json())) {
    const std::optional<Rates> rates = rates_in(tier);
    const Json range = rates ? tier.value("range", Json()) : Json();
    if (!rates || !range.is_array() || range.empty() || !range[0].is_number()) continue;
    if (!price) price.emplace(*rates);
    price->add_tier(static_cast<std::int64_t>(std::clamp(range[0].get<double>(), 0.0, kMaxTokens)), *rates);
  }
  return price;
}

}  // namespace

Prices read_price_list(const std::filesystem::path& file) {
  const std::string where = printable(file.string());
  const Json list = parse_json(read_file(file), where);
  Prices prices;
  for (const auto& item : list.items()) {
    if (!list.is_object() || !item.value().is_object()) continue;
    if (const std::optional<Price> price = price_in(item.value())) prices.emplace(item.key(), *price);
  }
  if (prices.empty()) {
    fail(R"({}: has no prices; write it as LiteLLM's list is, as in )"
         R"({{"big": {{"input_cost_per_token": 2e-06, "output_cost_per_token": 8e-06}}}})",
         where);
  }
  return prices;
}

}  // namespace turnout::serving::gateway
