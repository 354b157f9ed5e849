// Decides where a request may go, and in what order. These functions have no side effects.
#pragma once

#include "serving/api/refusal.h"
#include "serving/gateway/places.h"

namespace turnout::serving::gateway {

// The targets to try in turn, of which there is at least one. Throws a Refusal if none may have the request.
std::vector<Target> failover_list(const Settings& settings, RoutingContext context);
// The same, but it ignores the router's decision and the rules. Restrictions still hold.
std::vector<Target> shadow_failover_list(const Settings& settings, RoutingContext context);

api::Refusal no_such_model(std::string_view model);

}  // namespace turnout::serving::gateway
