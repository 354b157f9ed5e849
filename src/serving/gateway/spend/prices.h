// What models charge, and what that makes of a reply's tokens.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace turnout::serving::gateway {

struct Usage {
  std::int64_t input = 0;  // with the next two
  std::int64_t cached = 0;
  std::int64_t written = 0;  // to the cache
  std::int64_t output = 0;
  bool is_estimated = false;

  bool operator==(const Usage&) const = default;
};

// In dollars a token. A rate of the cache that is not given is that of other input.
struct Rates {
  double input = 0;
  double output = 0;
  std::optional<double> cached_input{};
  std::optional<double> cache_write{};

  bool operator==(const Rates&) const = default;
};

// A higher rate is a slip of the unit.
inline constexpr double kMaxRate = 0.01;

class Price {
 public:
  explicit Price(const Rates& rates) : tiers_{{0, rates}} {}

  // All tokens of a request with more input than that have these rates.
  void add_tier(std::int64_t above, const Rates& rates) { tiers_[above] = rates; }
  const Rates& rates_for(std::int64_t input_tokens) const;
  double cost_of(const Usage& usage) const;

 private:
  std::map<std::int64_t, Rates> tiers_;
};

using Prices = std::map<std::string, Price>;  // by model

// The discount on `tokens` that a conversation gives up by leaving the model that has them cached. It is
// less, or nothing, if the other model charges less for them anyway.
double cache_loss(const Price& from, const Price& to, std::int64_t tokens);

// Reads a file in the format of LiteLLM's model_prices_and_context_window.json, and skips the entries that
// have no price by tokens. Throws if it has no other.
Prices read_price_list(const std::filesystem::path& file);

}  // namespace turnout::serving::gateway
