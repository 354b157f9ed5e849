// While a replica cannot follow its store, LiveRouter::last_reload() reports that as a refusal.
#pragma once

#include <string_view>

#include "live/live_router.h"

namespace turnout::live {

inline constexpr std::string_view kStaysBehind = "stays at version ";

inline bool is_stuck_behind(const Attempt& last_reload) {
  return last_reload.outcome == Attempt::Outcome::kRefused && last_reload.message.starts_with(kStaysBehind);
}

}  // namespace turnout::live
