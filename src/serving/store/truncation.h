// The bound on a row of the decision log, so that a few long prompts cannot push the others out.
#pragma once

#include "serving/store/records.h"

namespace turnout::serving {

inline constexpr std::size_t kMaxLoggedBytes = 16 << 10;  // of a request
// Stands for the middle of a message. Stores hold it.
inline constexpr std::string_view kCutMark = "\n[... cut from the log ...]\n";

// A request that is over the bound keeps the user's last message and the turns next to it, each with its two
// ends.
Request truncated(Request request);

// Truncates its request, and its lists of candidates and matches.
void truncate_decision(LoggedDecision& decision);

}  // namespace turnout::serving
