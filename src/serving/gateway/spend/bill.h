// What one reply cost, and what it would have cost with or without the router. No side effects.
#pragma once

#include "serving/gateway/settings.h"
#include "serving/store/spend.h"

namespace turnout::serving::gateway {

// The start of a conversation, as an upstream is taken to have it in its prompt cache.
struct WarmCache {
  Destination at;
  std::int64_t tokens = 0;
};

struct Bill {
  Destination answered;
  Usage usage;
  // The router's choice, which only in shadow mode differs from what answered. None if it had no say.
  std::optional<Destination> chosen{};
  std::optional<Destination> best{};  // none if there is none, or the request could not have gone there
  std::optional<WarmCache> cache{};   // at the router's choice for the turn before
  bool is_judges = false;             // a call that there would not be without the router
};

SpendTotals totals_of(const Settings& settings, const Bill& bill);

}  // namespace turnout::serving::gateway
