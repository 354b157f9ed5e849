#include "serving/gateway/places.h"

#include <algorithm>

namespace turnout::serving::gateway {

std::vector<Destination> destinations_of(const Settings& settings, const RouteDetails& route) {
  const std::string& model = route.target.empty() ? route.name : route.target;
  for (const std::string& name : {route.name, route.parent}) {
    if (const auto listed = settings.routes.find(name); listed != settings.routes.end()) {
      std::vector<Destination> destinations = listed->second;
      for (Destination& destination : destinations) {
        if (destination.model.empty()) destination.model = model;
      }
      return destinations;
    }
    for (const Restriction& restriction : settings.restrictions) {
      if (restriction.router == settings.router && restriction.rule.route == name) return restriction.to;
    }
  }
  return settings.serving(model);
}

Confinement restrictions_on(const Settings& settings, const RouteDetails& route) {
  Confinement found = 0;
  for (std::size_t i = 0; i < settings.restrictions.size(); ++i) {
    const auto& [router, to, rule] = settings.restrictions[i];
    if (router == settings.router && (rule.route == route.name || rule.route == route.parent))
      found |= 1U << i;
  }
  return found;
}

Confinement confinement_of(const Settings& settings, const RoutingContext& context) {
  const auto all = static_cast<Confinement>((1ULL << settings.restrictions.size()) - 1);
  return context.has_unknown_past ? all : context.confinement;
}

bool permits(const Settings& settings, Confinement confinement, const Destination& destination) {
  return std::ranges::all_of(settings.matched(confinement), [&](const Restriction* restriction) {
    return std::ranges::count(restriction->to, destination) > 0;
  });
}

bool permits_all_of(const Settings& settings, Confinement confinement, const std::string& upstream) {
  const std::vector<std::string>& models = settings.find(upstream)->models;
  const auto is_permitted = [&](const std::string& model) {
    return permits(settings, confinement, {upstream, model});
  };
  return confinement == 0 || (!models.empty() && std::ranges::all_of(models, is_permitted));
}

bool permits_holder(const Settings& settings, Confinement confinement, const Destination& holder) {
  return holder.model.empty() ? permits_all_of(settings, confinement, holder.upstream)
                              : permits(settings, confinement, holder);
}

std::string names_of(const Settings& settings, Confinement confinement) {
  std::string names;
  for (const Restriction* restriction : settings.matched(confinement))
    names.append(names.empty() ? "" : ", ").append(restriction->rule.route);
  return names;
}

bool is_able(const Settings& settings, const RoutingContext& context, const Destination& destination) {
  const Upstream& upstream = *settings.find(destination.upstream);
  return upstream.apis.contains(context.api) && (upstream.takes_images || !context.has_images) &&
         (upstream.takes_tools || !context.has_tools);
}

bool can_take(const Settings& settings, const RoutingContext& context, const RouteDetails& route) {
  return std::ranges::any_of(destinations_of(settings, route), [&](const Destination& place) {
    return permits(settings, confinement_of(settings, context), place) && is_able(settings, context, place);
  });
}

std::int64_t room_of(const Settings& settings, const Destination& destination) {
  const std::map<std::string, std::int64_t>& limits = settings.find(destination.upstream)->context_tokens;
  const auto limit = limits.find(destination.model);
  return limit == limits.end() ? INT64_MAX : limit->second;
}

std::optional<bool> is_stronger(const Settings& settings, const Destination& one, const Destination& other) {
  if (one.model == other.model) return false;
  if (settings.strength.contains(one.model) && settings.strength.contains(other.model))
    return settings.strength.at(one.model) > settings.strength.at(other.model);
  const Price* first = settings.price_of(one);
  const Price* second = settings.price_of(other);
  if (first == nullptr || second == nullptr) return std::nullopt;
  const auto sum = [](const Rates& rates) { return rates.input + rates.output; };
  return sum(first->rates_for(0)) > sum(second->rates_for(0));
}

}  // namespace turnout::serving::gateway
