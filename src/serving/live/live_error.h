// What the labels of the uniform sample say. They are entries of the log, so an undo, a rollback or an
// erasure takes them out of the figures as it takes them out of the router.
#pragma once

#include "serving/live/replay/view.h"

namespace turnout::serving::live {

// As LiveRouter's live_error() and labelled_decisions(). Neither takes longer as the log grows.
LiveError measure(const View& view, std::int64_t since);
std::unordered_set<std::string> labelled_in(const ResolvedLog& resolved, std::size_t limit);

}  // namespace turnout::serving::live
