// Fills in a request's RoutingContext from its body, the rules and the router's decision.
#pragma once

#include "serving/api/services.h"
#include "serving/gateway/routing_context.h"

namespace turnout::serving::gateway {

// It leaves `chat` only the turns that routing reads. Throws a Refusal if its model cannot be `auto`.
RoutingContext context_of(const Settings& settings, const Snapshot& snapshot, const Protocol& protocol,
                          const Operation& operation, ChatRequest& chat);

void apply_rules(const Settings& settings, const Snapshot& snapshot, const http::Request& request,
                 const std::string& key_name, const ChatRequest& chat, RoutingContext& context);

void take_decision(const Settings& settings, const Snapshot& snapshot, const Decision& decision,
                   RoutingContext& context);

// The route that a conversation has once this target has answered.
std::string route_at(const Settings& settings, const Snapshot& snapshot, const RoutingContext& context,
                     const Target& target);

}  // namespace turnout::serving::gateway
