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
// The routes of these restrictions, as in "health, salaries".
std::string names_of(const Settings& settings, Confinement confinement);

// Whether its upstream speaks the request's protocol, and is marked for its tools and images.
bool is_able(const Settings& settings, const RoutingContext& context, const Destination& destination);
// Whether one of its destinations is able to take the request, and may see it.
bool can_take(const Settings& settings, const RoutingContext& context, const RouteDetails& route);
// False only if the request is longer than a limit that was configured.
bool has_room(const Settings& settings, const RoutingContext& context, const Destination& destination);
// A route that demands confidence is never reached by a guess.
inline bool may_be_guessed(const RouteDetails& route) {
  return route.min_confidence.value_or(0) == 0;
}

// By the gateway's `strength`, or else by the price. None if neither tells.
std::optional<bool> is_stronger(const Settings& settings, const Destination& one, const Destination& other);

}  // namespace turnout::serving::gateway
