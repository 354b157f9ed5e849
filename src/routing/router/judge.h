#pragma once

#include <span>
#include <vector>

#include "routing/router/state.h"

namespace turnout::routing {

// decide_requests(), after which `options.judge` is asked about each ambiguous decision. Throws a UsageError
// for a judge that is wrongly given, but never for a call that fails.
std::vector<Decision> decide_with_judge(const Router::State& state, const inference::Backbone& backbone,
                                        std::span<const Request> requests, const RouteOptions& options);

}  // namespace turnout::routing
