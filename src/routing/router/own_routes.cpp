#include "routing/router/own_routes.h"

#include <algorithm>

#include "base/fail.h"
#include "base/same_text.h"
#include "base/utf8.h"
#include "routing/router/route_call.h"
#include "routing/router/state.h"
#include "routing/router/view.h"
#include "routing/text/follow_ups.h"
#include "routing/text/stances.h"

namespace turnout::routing {
namespace {

// Sorted by name, as a router's routes are, and each once.
std::vector<const RequestRoute*> checked_routes(std::span<const RequestRoute> given) {
  if (given.size() > kMaxRequestRoutes) {
    fail<UsageError>(
        "a request has {} routes of its own, and may have {}; send fewer, or train a router on them",
        given.size(), kMaxRequestRoutes);
  }
  std::vector<const RequestRoute*> routes;
  for (const RequestRoute& route : given) {
    if (route.name.empty() || route.name.size() > kMaxRouteNameBytes || !is_valid_utf8(route.name)) {
      fail<UsageError>("a request's route cannot be called '{}'; give it a name of 1 to {} bytes of UTF-8",
                       excerpt(route.name), kMaxRouteNameBytes);
    }
    routes.push_back(&route);
  }
  const auto name_of = [](const RequestRoute* route) -> const std::string& { return route->name; };
  std::ranges::sort(routes, {}, name_of);
  routes.erase(
      std::unique(routes.begin(), routes.end(), [](const auto* a, const auto* b) { return *a == *b; }),
      routes.end());
  if (const auto twice = std::ranges::adjacent_find(routes, {}, name_of); twice != routes.end())
    fail<UsageError>("a request has two routes called '{}'; rename one", excerpt((*twice)->name));
  return routes;
}

// A tool whose description has changed may do something else now. One of which the router knows nothing but
// that same description is better scored as new, free of the rivals that the request lacks.
bool is_known(const RequestRoute& route, const OwnRoutesCache::RouteSummary& summary, bool has_traffic) {
  if (route.description.empty()) return true;
  const bool is_same = summary.descriptions.empty() ||
                       std::ranges::count(summary.descriptions, same_text_hash(route.description)) > 0;
  return is_same && (summary.has_examples || has_traffic);
}

std::vector<OwnRoute> own_routes(const Router::State& state, std::span<const RequestRoute> given) {
  std::vector<OwnRoute> routes;
  const auto summaries = state.own_routes->summaries(state);
  for (const RequestRoute* route : checked_routes(given)) {
    const std::size_t namesake = route_index(state.info, route->name);
    routes.push_back(
        {route, namesake,
         namesake != kNoRoute && is_known(*route, (*summaries)[namesake], state.info.traffic > 0)});
  }
  return routes;
}

// The options speak of the router's routes, of which the request may have few. None if they permit no route.
std::optional<RouteOptions> options_among(RouteOptions options, std::span<const OwnRoute> routes) {
  const auto has = [](const std::vector<std::string>& names, const std::string& name) {
    return std::ranges::find(names, name) != names.end();
  };
  std::vector<std::string> denied;
  bool has_current = false;
  for (const OwnRoute& route : routes) {
    const std::string& name = route.given->name;
    if (has(options.deny, name) || (!options.allow.empty() && !has(options.allow, name)))
      denied.push_back(name);
    has_current = has_current || options.current_route == name;
  }
  if (denied.size() == routes.size()) return std::nullopt;
  options.allow.clear();
  options.deny = std::move(denied);
  if (!has_current) options.current_route.reset();
  return options;
}

}  // namespace

std::shared_ptr<const DescriptionSpace> OwnRoutesCache::space(const Router::State& state) {
  const std::scoped_lock lock(space_mutex_);
  if (!space_)
    space_ =
        std::make_shared<const DescriptionSpace>(state.classifier.loaded, state.recipe, state.info.layers);
  return space_;
}

std::shared_ptr<const std::vector<OwnRoutesCache::RouteSummary>> OwnRoutesCache::summaries(
    const Router::State& state) {
  const std::scoped_lock lock(summaries_mutex_);
  if (summaries_ && version_ == state.info.version) return summaries_;
  std::vector<RouteSummary> found(state.info.routes.size());
  const std::vector<std::int32_t> routes = state.examples.routes();
  const std::vector<Origin> origins = state.examples.origins();
  for (std::size_t row = 0; row < routes.size(); ++row) {
    if (routes[row] < 0) continue;
    if (origins[row] == Origin::kDescription)
      found[routes[row]].descriptions.push_back(state.examples.hash(row));
    if (origins[row] == Origin::kExample) found[routes[row]].has_examples = true;
  }
  version_ = state.info.version;
  return summaries_ = std::make_shared<const std::vector<RouteSummary>>(std::move(found));
}

void weigh_wording(const Router::State& state, std::string_view text, Classification& answer) {
  Prediction& best = answer.prediction;
  if (state.is_only_described.empty() || !state.is_only_described[best.route] || answer.is_excluded) return;
  const auto setting = state.info.settings.find("declining");
  if (setting != state.info.settings.end() && setting->second == "false") return;
  const bool refuses = best.in_scope >= 0.5F && opens_as_refusal(text);
  if (!refuses && has_negation(text)) return;
  answer.is_declined = refuses;
  best.stance = answer.is_declined ? Stance::kDeclines : Stance::kAsks;
  best.declining = answer.is_declined ? 1 : 0;
  best.certainty = best.confidence * (1 - best.near_miss) * (1 - best.declining);
  answer.verdict = verdict_of(state.classifier.thresholds, best);
  answer.doubt = doubt_of(state.classifier.thresholds, best).value_or(answer.doubt);
}

RouterInfo info_among(const RouterInfo& info, std::span<const OwnRoute> routes) {
  RouterInfo among;
  among.version = info.version;
  among.settings = info.settings;
  for (const OwnRoute& route : routes) {
    among.routes.push_back(route.given->name);
    among.details.push_back(route.namesake == kNoRoute ? RouteDetails{route.given->name}
                                                       : info.details[route.namesake]);
  }
  return among;
}

std::vector<Decision> route_among_own(const Router::State& state, std::span<const RequestRoute> given,
                                      std::span<const Request> requests, const RouteOptions& options) {
  state.method->route(state, {}, options);  // refuses options that are wrong for the router
  const std::vector<OwnRoute> routes = own_routes(state, given);
  const std::optional<RouteOptions> among_options = options_among(options, routes);
  if (!among_options) {
    Decision none{.route = {}, .candidates = {}, .router_version = state.info.version};
    if (options.multi) none.intents.emplace();
    return {requests.size(), none};
  }
  const Router::State among = state.method->among(state, routes, options);
  return among.method->route(among, requests, *among_options);
}

}  // namespace turnout::routing
