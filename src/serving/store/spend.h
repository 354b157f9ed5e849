// What the gateway has spent, as a store keeps it: sums for each day, with no users' words.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

namespace turnout::serving {

inline constexpr std::int64_t kDayMilliseconds = 86'400'000;
// Money is counted in whole billionths of a dollar, so that sums do not depend on their order.
inline constexpr double kNanodollars = 1e9;

inline double in_dollars(std::int64_t nanodollars) {
  return static_cast<double>(nanodollars) / kNanodollars;
}

// The start of that time's day, in UTC.
inline std::int64_t day_of(std::int64_t time) {
  return time - time % kDayMilliseconds;
}

struct SpendTotals {
  std::int64_t first_time = 0;  // when the first and the last of the replies ended
  std::int64_t last_time = 0;

  std::int64_t requests = 0;
  std::int64_t estimated_requests = 0;  // their replies did not report tokens
  std::int64_t unpriced_requests = 0;   // they are in no sum of money
  std::int64_t input_tokens = 0;        // with the cached ones
  std::int64_t cached_tokens = 0;
  std::int64_t output_tokens = 0;
  std::int64_t cost = 0;
  std::int64_t estimated_cost = 0;  // the part of it that is of estimated requests

  // The requests whose cost is known both with the router and without it.
  std::int64_t compared_requests = 0;
  std::int64_t routed_cost = 0;
  std::int64_t baseline_cost = 0;
  std::int64_t cache_loss = 0;  // the part of routed_cost that changes of model caused

  void add(const SpendTotals& more);
  bool operator==(const SpendTotals&) const = default;
};

struct SpendSum {
  const char* column;
  std::int64_t SpendTotals::* value;
};

// In the order of the stores' columns.
inline constexpr std::array<SpendSum, 12> kSpendSums{
    {{"requests", &SpendTotals::requests},
     {"estimated_requests", &SpendTotals::estimated_requests},
     {"unpriced_requests", &SpendTotals::unpriced_requests},
     {"input_tokens", &SpendTotals::input_tokens},
     {"cached_tokens", &SpendTotals::cached_tokens},
     {"output_tokens", &SpendTotals::output_tokens},
     {"cost", &SpendTotals::cost},
     {"estimated_cost", &SpendTotals::estimated_cost},
     {"compared_requests", &SpendTotals::compared_requests},
     {"routed_cost", &SpendTotals::routed_cost},
     {"baseline_cost", &SpendTotals::baseline_cost},
     {"cache_loss", &SpendTotals::cache_loss}}};

inline void SpendTotals::add(const SpendTotals& more) {
  first_time = requests == 0 ? more.first_time : std::min(first_time, more.first_time);
  last_time = std::max(last_time, more.last_time);
  for (const SpendSum& sum : kSpendSums) this->*sum.value += more.*sum.value;
}

// What spend is told apart by.
struct SpendGroup {
  std::string model{};
  std::string route{};
  std::string key{};         // its name
  std::string best_model{};  // the baseline, if there is one; in shadow mode that is what was really spent
  bool shadow = false;

  auto operator<=>(const SpendGroup&) const = default;
};

struct SpendRow {
  std::int64_t day = 0;
  std::string writer{};  // one run of one server
  SpendGroup group{};
  SpendTotals totals{};

  bool operator==(const SpendRow&) const = default;
};

}  // namespace turnout::serving
