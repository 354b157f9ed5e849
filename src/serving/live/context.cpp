#include "serving/live/context.h"

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::serving::live {

void Context::log(std::string_view line) const {
  if (log_line) log_line(fmt::format("router {}: {}", printable(options.name), printable(line)));
}

Attempt Context::report(std::string_view what, Attempt attempt) const {
  attempt.time = record_time();
  const bool is_refused = attempt.outcome == Attempt::Outcome::kRefused;
  log(fmt::format("{}{}: {}", what, is_refused ? " refused" : "", attempt.message));
  return attempt;
}

routing::GateResult Context::score(const Router& before, const Router& after, double tolerance,
                                   Attempt& attempt) const {
  routing::GateResult result =
      routing::check_replacement(before, after, read_examples(options.check),
                                 {tolerance, options.least_accuracy, /*is_server=*/true}, unless_stopping);
  attempt.before = result.before;
  attempt.after = result.after;
  attempt.routing_before = result.routing_before;
  attempt.routing_after = result.routing_after;
  return result;
}

// A router that is unusable already must be open to repair, in as many steps as that takes.
void Context::refuse_if_unusable(const Router& before, const Router& after) const {
  if (!options.why_unusable || options.why_unusable(before)) return;
  if (const std::optional<std::string> why = options.why_unusable(after)) fail<StateConflict>("{}", *why);
}

}  // namespace turnout::serving::live
