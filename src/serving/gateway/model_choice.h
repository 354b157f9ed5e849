// What the gateway does differently for a router of outcomes, whose routes are models.
#pragma once

#include "serving/api/services.h"
#include "serving/gateway/places.h"
#include "serving/gateway/spend/bill.h"

namespace turnout::serving::gateway {

// Fills in the fields that only such a router has, but for `explored`.
void note_models(const Settings& settings, const Snapshot& snapshot, RoutingContext& context);

// The router is told beforehand where a request cannot go, so that its dial chooses among what is left.
// Another router gets only the routes that are switched off.
RouteOptions options_for(const Settings& settings, const Snapshot& snapshot, const RoutingContext& context);

// For Request::extra_costs. A dearer model is chosen for its quality, which no cache may stand in the way of,
// so only the others are charged.
std::map<std::string, double> cache_losses(const Settings& settings, const Snapshot& snapshot,
                                           const WarmCache& cache);

// Draws lots, and may set `context.explored` to another model that may have the request. Returns the
// probability of what it drew.
double explore(const Settings& settings, RoutingContext& context);

// The route that stands for a destination, if the router is one of outcomes. `likely` is tried first.
const RouteDetails* model_at(const Settings& settings, const Snapshot& snapshot, const Destination& place,
                             const std::string& likely);

// What a saving is measured against: the configuration's best model, or else the router's.
std::optional<Destination> best_place(const Settings& settings, const Snapshot& snapshot);

}  // namespace turnout::serving::gateway
