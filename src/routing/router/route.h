// The way of a request through a router that has a classifier:
//
//   request -> Plan -> views -> tokens -> Classifier -> predictions -> choose() -> Decision
//              text/plan.h  text/recipe.h  classifier/classifier.h  text/choose.h  route_call.h
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "inference/backbone/backbone.h"
#include "turnout/router.h"

namespace turnout::routing {

// Router::route_batch(), on the router's own engine or on something that stands in for it.
std::vector<Decision> route_requests(const Router::State& state, const inference::Backbone& backbone,
                                     std::span<const Request> requests, const RouteOptions& options);

// Whether routing the request takes one prompt and nothing else, so that a Prefill gives the same decision.
bool can_route_in_prefill(const Router& router, const Request& request, const RouteOptions& options);

}  // namespace turnout::routing
