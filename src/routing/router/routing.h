#pragma once

#include <span>
#include <vector>

#include "routing/router/state.h"

namespace turnout::routing {

// Reads the requests, runs the router's stages on `backbone`, and gives a decision for each.
std::vector<Decision> decide_requests(const Router::State& state, const inference::Backbone& backbone,
                                      std::span<const Request> requests, const RouteOptions& options);

// Without the harness blocks of the router and of the options.
std::vector<Conversation> conversations_of(const Router::State& state, std::span<const Request> requests,
                                           const RouteOptions& options);

// Whether its decision comes from one prompt alone, and so may come from a Prefill.
bool is_read_once(const Router::State& state, const Request& request, const RouteOptions& options);

const std::optional<std::string>& current_route_of(const Request& request, const RouteOptions& options);

}  // namespace turnout::routing
