// Where the items that upstreams have made may go: signed thinking, encrypted reasoning and the like. These
// functions have no side effects.
#pragma once

#include "serving/gateway/routing_context.h"

namespace turnout::serving::gateway {

// Whether the request may go there, once the thoughts of others are cut out of it.
bool may_carry_items(const Settings& settings, const RoutingContext& context, const Target& target);

// Where the thoughts start that must be cut out of the request before it goes there.
std::vector<std::size_t> cuts_for(const Settings& settings, const RoutingContext& context,
                                  const Target& target);

// Whether the request has an item that keeps it with this upstream, if that may have it.
bool is_tied_to(const Settings& settings, const RoutingContext& context, const std::string& upstream);

// Whether the item would reach the target whole.
bool goes_to(const Settings& settings, const RoutingContext& context, const Provenance& one,
             const Target& target);

}  // namespace turnout::serving::gateway
