// Decides where a request may go, and in what order. These functions have no side effects.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serving/api/refusal.h"
#include "serving/gateway/settings.h"
#include "turnout/examples.h"

namespace turnout::serving::gateway {

// Why a request should go where an earlier one went.
enum class Affinity { kHeldState, kToolLoop, kHeader };

// All that is known of a request when its targets are chosen.
struct RoutingContext {
  std::string model;  // that was asked for
  bool has_images = false;
  bool has_tools = false;
  std::string redirection{};  // as in ChatRequest
  std::optional<std::pair<Affinity, Destination>> affinity{};
  bool follows_unknown_response = false;
  bool has_unknown_past = false;  // the store cannot say what the conversation matched, so it may be anything
  Confinement confinement = 0;
  const RouteDetails* route = nullptr;  // that the router or the judge chose
  bool is_judged = false;
  std::vector<const RouteDetails*> candidates{};  // best first, without one that the request declines

  // Only with a router of outcomes.
  bool chooses_models = false;             // any candidate can answer, so each is a stand-in for the others
  const RouteDetails* explored = nullptr;  // it is tried before the router's choice
  std::vector<Destination> switched_off{};
};

struct Target {
  Destination to;
  std::string reason;  // docs/gateway.md lists them

  bool operator==(const Target&) const = default;
};

// The targets to try in turn, of which there is at least one. Throws a Refusal if none may have the request.
std::vector<Target> failover_list(const Settings& settings, RoutingContext context);
// The same, but it ignores the router's decision. Restrictions still hold.
std::vector<Target> shadow_failover_list(const Settings& settings, RoutingContext context);

api::Refusal no_such_model(std::string_view model);

// Empty if the route has no destination of its own.
std::vector<Destination> destinations_of(const Settings& settings, const RouteDetails& route);
// The restrictions on the gateway's own router that have this route, or its parent.
Confinement restrictions_on(const Settings& settings, const RouteDetails& route);
// Whether one of its destinations may see the request, and is marked for its tools and images.
bool can_take(const Settings& settings, const RoutingContext& context, const RouteDetails& route);
// A route that demands confidence is never reached by a guess.
inline bool may_be_guessed(const RouteDetails& route) {
  return route.min_confidence.value_or(0) == 0;
}
bool permits(const Settings& settings, Confinement confinement, const Destination& destination);
// The routes of these restrictions, as in "health, salaries".
std::string names_of(const Settings& settings, Confinement confinement);

}  // namespace turnout::serving::gateway
