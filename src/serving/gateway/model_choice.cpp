#include "serving/gateway/model_choice.h"

#include <algorithm>
#include <random>

#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {

void note_models(const Settings& settings, const Snapshot& snapshot, RoutingContext& context) {
  context.chooses_models = snapshot.router.info().outcomes.has_value();
  if (!context.chooses_models) return;
  for (const std::string& route : snapshot.switched_off)
    std::ranges::move(destinations_of(settings, *details_of(snapshot, route)),
                      std::back_inserter(context.switched_off));
}

RouteOptions options_for(const Settings& settings, const Snapshot& snapshot, const RoutingContext& context) {
  RouteOptions options{.deny = snapshot.switched_off};
  const RouterInfo& info = snapshot.router.info();
  if (info.outcomes || context.allowed) options.top_k = static_cast<int>(info.routes.size());
  if (!info.outcomes) return options;
  options.quality = settings.quality;
  std::vector<std::string> ruled_out;
  for (const RouteDetails& route : info.details) {
    if (std::ranges::binary_search(snapshot.switched_off, route.name) ||
        !can_take(settings, context, route) || !context.ruling.allows(route))
      ruled_out.push_back(route.name);
  }
  // If none is left, the default or a restriction's own model may still take it.
  if (ruled_out.size() < info.routes.size()) options.deny = std::move(ruled_out);
  return options;
}

std::map<std::string, double> cache_losses(const Settings& settings, const Snapshot& snapshot,
                                           const WarmCache& cache) {
  std::map<std::string, double> losses;
  const Price* from = settings.price_of(cache.at);
  if (from == nullptr || !snapshot.router.info().outcomes) return losses;
  for (const RouteDetails& route : snapshot.router.info().details) {
    const std::vector<Destination> places = destinations_of(settings, route);
    if (places.empty() || std::ranges::count(places, cache.at) > 0) continue;
    const Price* to = settings.price_of(places.front());
    if (to != nullptr && to->rates_for(cache.tokens).input <= from->rates_for(cache.tokens).input)
      losses[route.name] = cache_loss(*from, *to, cache.tokens);
  }
  return losses;
}

double explore(const Settings& settings, RoutingContext& context) {
  std::vector<const RouteDetails*> others;
  for (const RouteDetails* model : context.candidates) {
    if (model != context.route && may_be_guessed(*model) && can_take(settings, context, *model))
      others.push_back(model);
  }
  if (others.empty()) return 1;
  thread_local std::mt19937_64 lots(std::random_device{}());
  if (!std::bernoulli_distribution(settings.explore)(lots)) return 1 - settings.explore;
  context.explored = others[std::uniform_int_distribution<std::size_t>(0, others.size() - 1)(lots)];
  return settings.explore / static_cast<double>(others.size());
}

const RouteDetails* model_at(const Settings& settings, const Snapshot& snapshot, const Destination& place,
                             const std::string& likely) {
  const RouterInfo& info = snapshot.router.info();
  if (!info.outcomes) return nullptr;
  const auto is_there = [&](const RouteDetails& route) {
    return std::ranges::count(destinations_of(settings, route), place) > 0;
  };
  if (const RouteDetails* route = details_of(snapshot, likely); route != nullptr && is_there(*route))
    return route;
  const auto found = std::ranges::find_if(info.details, is_there);
  return found == info.details.end() ? nullptr : &*found;
}

std::optional<Destination> best_place(const Settings& settings, const Snapshot& snapshot) {
  if (settings.best) return settings.best;
  const std::optional<OutcomeInfo>& outcomes = snapshot.router.info().outcomes;
  const RouteDetails* best = outcomes ? details_of(snapshot, outcomes->best_model) : nullptr;
  if (best == nullptr) return std::nullopt;
  const std::vector<Destination> places = destinations_of(settings, *best);
  return places.empty() ? Destination{"", best->name} : places.front();
}

}  // namespace turnout::serving::gateway
