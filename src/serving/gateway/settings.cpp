#include "serving/gateway/settings.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::serving::gateway {
namespace {

enum class WithoutModel { kTheRoutes, kAllListed };

// `given` is as the user wrote it, with no model listed that they did not list.
std::vector<Destination> resolved(const Settings& given, const std::vector<Destination>& destinations,
                                  WithoutModel without_model, const std::string& where) {
  std::vector<Destination> whole;
  for (Destination destination : destinations) {
    if (destination.upstream.empty() && given.upstreams.size() == 1)
      destination.upstream = given.upstreams[0].name;
    const Upstream* upstream = given.find(destination.upstream);
    if (destination.upstream.empty()) {
      const std::vector<Destination> found = given.serving(destination.model);
      if (found.empty()) {
        fail<UsageError>("the gateway's {}: no upstream lists the model '{}'; list it, or name its upstream",
                         where, excerpt(destination.model));
      }
      whole.insert(whole.end(), found.begin(), found.end());
    } else if (upstream == nullptr) {
      fail<UsageError>("the gateway's {}: there is no upstream '{}'; check its spelling", where,
                       excerpt(destination.upstream));
    } else if (!destination.model.empty() || without_model == WithoutModel::kTheRoutes) {
      whole.push_back(std::move(destination));
    } else if (upstream->models.empty()) {
      fail<UsageError>("the gateway's {}: the upstream '{}' lists no models; name one", where,
                       excerpt(upstream->name));
    } else {
      for (const std::string& model : upstream->models) whole.push_back({upstream->name, model});
    }
  }
  return whole;
}

void list_models(const std::vector<Destination>& destinations, Settings& settings) {
  if (settings.passes_any_model()) return;
  for (const auto& [name, model] : destinations) {
    auto& models = std::ranges::find(settings.upstreams, name, &Upstream::name)->models;
    if (!model.empty() && std::ranges::count(models, model) == 0) models.push_back(model);
  }
}

void name_router(std::string& name, const std::string& otherwise, const std::vector<std::string>& routers) {
  if (name.empty()) name = otherwise;
  if (std::ranges::count(routers, name) == 0)
    fail<UsageError>("the gateway names the router '{}', which is not served; check its name", excerpt(name));
}

void look_up(OwnPrices& prices, const Prices& list) {
  for (const auto& [model, name] : prices.listed_as) {
    const auto found = list.find(name);
    if (found == list.end()) {
      fail<UsageError>(
          "the gateway's price of '{}': {} '{}'; give {{input: X, output: Y}}, in dollars a million tokens",
          excerpt(model), list.empty() ? "there is no price_file to look up" : "the price file has none for",
          excerpt(name));
    }
    prices.given.insert_or_assign(model, found->second);
  }
}

// The best model need not be served, since only its price is used.
void complete_prices(Settings& settings) {
  look_up(settings.prices, settings.price_list);
  for (Upstream& upstream : settings.upstreams) look_up(upstream.prices, settings.price_list);
  if (!settings.best) return;
  const std::vector<Destination> places = settings.serving(settings.best->model);
  if (!places.empty()) settings.best = places.front();
  if (settings.price_of(*settings.best) == nullptr) {
    fail<UsageError>("the gateway's best_model: '{}' has no price; give it one under 'prices'",
                     excerpt(settings.best->model));
  }
}

Destination place_of_judge(const Settings& given) {
  for (const Destination& place : resolved(given, {given.judge->at}, WithoutModel::kAllListed, "judge")) {
    if (given.find(place.upstream)->apis.contains(Api::kChat)) return place;
  }
  fail<UsageError>(
      "the gateway's judge is asked through chat completions; give it an upstream that speaks 'chat'");
}

// A misspelt model would silently have no strength or no limit. Any may be a route's own, unless all are
// listed.
void check_models(const Settings& settings) {
  const auto is_open = [](const Upstream& upstream) { return upstream.models.empty(); };
  const auto may_serve = [&](const Upstream& upstream, const std::string& model) {
    const auto leaves_it_to_the_route = [&](const auto& route) {
      return std::ranges::count(route.second, Destination{upstream.name, ""}) > 0;
    };
    return is_open(upstream) || std::ranges::count(upstream.models, model) > 0 ||
           std::ranges::any_of(settings.routes, leaves_it_to_the_route);
  };
  for (const auto& entry : settings.strength) {
    if (std::ranges::none_of(settings.upstreams,
                             [&](const Upstream& one) { return may_serve(one, entry.first); }))
      fail<UsageError>("the gateway's strength: no upstream serves '{}'; check its spelling",
                       excerpt(entry.first));
  }
  for (const Upstream& upstream : settings.upstreams) {
    for (const auto& [model, tokens] : upstream.context_tokens) {
      if (may_serve(upstream, model)) continue;
      fail<UsageError>(
          "the gateway's context_tokens: the upstream '{}' does not serve '{}'; check its spelling",
          excerpt(upstream.name), excerpt(model));
    }
  }
}

}  // namespace

const Upstream* Settings::find(const std::string& upstream) const {
  const auto found = std::ranges::find(upstreams, upstream, &Upstream::name);
  return found == upstreams.end() ? nullptr : &*found;
}

std::vector<Destination> Settings::serving(const std::string& model) const {
  std::vector<Destination> found;
  for (const Upstream& upstream : upstreams) {
    if (passes_any_model() || std::ranges::count(upstream.models, model) > 0)
      found.push_back({upstream.name, model});
  }
  return found;
}

std::vector<const Upstream*> Settings::speaking(Api api) const {
  std::vector<const Upstream*> found;
  for (const Upstream& upstream : upstreams) {
    if (upstream.apis.contains(api)) found.push_back(&upstream);
  }
  return found;
}

std::vector<const Restriction*> Settings::matched(Confinement confinement) const {
  std::vector<const Restriction*> found;
  for (std::size_t i = 0; i < restrictions.size(); ++i) {
    if ((confinement >> i & 1U) != 0) found.push_back(&restrictions[i]);
  }
  return found;
}

bool Settings::has_prices() const {
  return !price_list.empty() || !prices.given.empty() ||
         std::ranges::any_of(upstreams, [](const Upstream& one) { return !one.prices.given.empty(); });
}

const Price* Settings::price_of(const Destination& destination) const {
  const Upstream* upstream = find(destination.upstream);
  for (const Prices* list :
       {upstream != nullptr ? &upstream->prices.given : &prices.given, &prices.given, &price_list}) {
    if (const auto found = list->find(destination.model); found != list->end()) return &found->second;
  }
  return nullptr;
}

Settings completed(Settings settings, const std::vector<std::string>& routers) {
  if (!settings.is_on()) {
    if (settings.shadow || settings.judge || !settings.routes.empty() || !settings.defaults.empty() ||
        !settings.restrictions.empty() || settings.has_prices() || settings.quality || settings.explore > 0 ||
        !settings.rules.empty() || !settings.parameters.empty() || !settings.strength.empty() ||
        settings.tool_filter)
      fail<UsageError>("the gateway has no upstream; give --upstream, or 'upstreams' in the configuration");
    return settings;
  }
  const Settings given = settings;
  if (!given.passes_any_model() && !given.serving(given.auto_name).empty())
    fail<UsageError>("an upstream lists the model '{}', which asks for routing; set 'auto' to another name",
                     excerpt(given.auto_name));
  name_router(settings.router, routers.at(0), routers);
  for (auto& [route, destinations] : settings.routes) {
    destinations =
        resolved(given, destinations, WithoutModel::kTheRoutes, fmt::format("route '{}'", excerpt(route)));
    list_models(destinations, settings);
  }
  settings.defaults = resolved(given, given.defaults, WithoutModel::kAllListed, "default");
  list_models(settings.defaults, settings);
  if (settings.judge) settings.judge->at = place_of_judge(given);
  if (settings.tool_filter) name_router(settings.tool_filter->router, settings.router, routers);
  for (Restriction& restriction : settings.restrictions) {
    name_router(restriction.router, settings.router, routers);
    const std::string where = fmt::format("restrictive route '{}'", excerpt(restriction.rule.route));
    // Otherwise listing the model with one more upstream would let private text go there too.
    if (given.upstreams.size() > 1 && std::ranges::count(restriction.to, "", &Destination::upstream) > 0)
      fail<UsageError>("the gateway's {}: name the upstream of each model, as in {{upstream: U, model: M}}",
                       where);
    restriction.to = resolved(given, restriction.to, WithoutModel::kAllListed, where);
    list_models(restriction.to, settings);
  }
  for (const auto& [route, destinations] : settings.routes) {
    const auto names_it = [&name = route](const Rule& rule) {
      return rule.route == name || std::ranges::count(rule.among, name) > 0;
    };
    if (std::ranges::any_of(settings.rules, names_it)) settings.rules_routes.push_back({.name = route});
  }
  complete_prices(settings);
  check_models(settings);
  return settings;
}

}  // namespace turnout::serving::gateway
