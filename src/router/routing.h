#pragma once

#include <span>
#include <vector>

#include "router/state.h"

namespace turnout {

// Reads the requests, runs the router's stages on `backbone`, and gives a decision for each.
std::vector<Decision> decide_requests(const Router::State& state, const Backbone& backbone,
                                      std::span<const Request> requests, const RouteOptions& options);

}  // namespace turnout
