// What the settings say of routes and places. These functions have no side effects.
#pragma once

#include "serving/gateway/routing_context.h"

namespace turnout::serving::gateway {

// Empty if the route has no destination of its own.
std::vector<Destination> destinations_of(const Settings& settings, const RouteDetails& route);
// The restrictions on the gateway's own router that have this route, or its parent.
Confinement restrictions_on(const Settings& settings, const RouteDetails& route);
// What a request must be taken to have matched.
Confinement confinement_of(const Settings& settings, const RoutingContext& context);
bool permits(const Settings& settings, Confinement confinement, const Destination& destination);
// Whether every model of the upstream is permitted, so that it does not matter which one gets something.
bool permits_all_of(const Settings& settings, Confinement confinement, const std::string& upstream);
// The same as permits() for a place with a model, and as permits_all_of() for one without.
bool permits_holder(const Settings& settings, Confinement confinement, const Destination& holder);
// The routes of these restrictions, as in "health, salaries".
std::string names_of(const Settings& settings, Confinement confinement);

// Whether its upstream speaks the request's protocol, and is marked for its tools and images.
bool is_able(const Settings& settings, const RoutingContext& context, const Destination& destination);
// Whether one of its destinations is able to take the request, and may see it.
bool can_take(const Settings& settings, const RoutingContext& context, const RouteDetails& route);
// Its context_tokens, or the most that the type holds.
std::int64_t room_of(const Settings& settings, const Destination& destination);
// A route that demands confidence is never reached by a guess.
inline bool may_be_guessed(const RouteDetails& route) {
  return route.min_confidence.value_or(0) == 0;
}

// By the gateway's `strength`, or else by the price. None if neither tells.
std::optional<bool> is_stronger(const Settings& settings, const Destination& one, const Destination& other);

}  // namespace turnout::serving::gateway
