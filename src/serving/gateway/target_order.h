#pragma once

#include "serving/gateway/routing_context.h"

namespace turnout::serving::gateway {

// Decides whether a conversation stays or moves, which targets have room for the request, and when each is
// tried. It never adds a place, and leaves at least one. It has no side effects.
void order_targets(const Settings& settings, const RoutingContext& context, std::vector<Target>& targets);

}  // namespace turnout::serving::gateway
