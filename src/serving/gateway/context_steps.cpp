#include "serving/gateway/context_steps.h"

#include <algorithm>

#include "serving/api/refusal.h"
#include "serving/gateway/model_choice.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {
namespace {

std::vector<const RouteDetails*> routes_for_rules(const Settings& settings, const Snapshot& snapshot) {
  std::vector<const RouteDetails*> routes;
  for (const RouteDetails& route : snapshot.router.info().details) {
    if (!std::ranges::binary_search(snapshot.switched_off, route.name)) routes.push_back(&route);
  }
  for (const RouteDetails& route : settings.rules_routes) {
    if (details_of(snapshot, route.name) == nullptr) routes.push_back(&route);
  }
  return routes;
}

// The runner-up to a hard prompt's route may well be the weakest. So a route that is ruled out yields to the
// strongest of the rest that is no stronger than itself.
void put_nearest_first(const Settings& settings, const RoutingContext& context, const RouteDetails& wanted,
                       std::vector<const RouteDetails*>& candidates) {
  const auto place_of = [&](const RouteDetails& route) {
    const std::vector<Destination> places = destinations_of(settings, route);
    const auto able =
        std::ranges::find_if(places, [&](const Destination& one) { return is_able(settings, context, one); });
    return able == places.end() ? Destination() : *able;
  };
  const auto exceeds = [&](const RouteDetails& one, const RouteDetails& other) {
    return is_stronger(settings, place_of(one), place_of(other)).value_or(false);
  };
  auto nearest = candidates.end();
  for (auto route = candidates.begin(); route != candidates.end(); ++route) {
    if (!exceeds(**route, wanted) && (nearest == candidates.end() || exceeds(**route, **nearest)))
      nearest = route;
  }
  if (nearest != candidates.end()) std::rotate(candidates.begin(), nearest, nearest + 1);
}

}  // namespace

RoutingContext context_of(const Settings& settings, const Snapshot& snapshot, const Protocol& protocol,
                          const Operation& operation, ChatRequest& chat) {
  const bool is_keep = operation.kind == Operation::Kind::kKeep;
  if (!protocol.is_routed && chat.model == settings.auto_name)
    api::refuse("model", "the vectors of two models cannot be compared, so none is chosen for you; name one");
  RoutingContext context{.model = chat.model.empty() || is_keep ? settings.auto_name : chat.model,
                         .api = protocol.api,
                         .leaves_model = is_keep || (chat.model.empty() && chat.has_held_prompt),
                         .has_no_model_field = is_keep,
                         .has_images = chat.has_images,
                         .has_tools = chat.has_tools,
                         .tokens = chat.estimated_tokens(),
                         .redirection = chat.redirection,
                         .is_new_turn = keep_what_routes(snapshot, chat.conversation) &&
                                        operation.kind != Operation::Kind::kCompact};
  note_models(settings, snapshot, context);
  return context;
}

void apply_rules(const Settings& settings, const Snapshot& snapshot, const http::Request& request,
                 const std::string& key_name, const ChatRequest& chat, RoutingContext& context) {
  if (settings.rules.empty()) return;
  const std::vector<Message>& turns = chat.conversation.messages;
  const auto last = std::ranges::find(turns.rbegin(), turns.rend(), "user", &Message::role);
  const std::string words = last == turns.rend() ? "" : words_of(snapshot, last->content);
  const std::vector<const RouteDetails*> routes = routes_for_rules(settings, snapshot);
  context.ruling = apply(settings.rules,
                         {key_name, request.headers, context.model, context.model == settings.auto_name,
                          context.tokens, context.has_images, context.has_tools, words},
                         routes);
  const Ruling& ruling = context.ruling;
  if (ruling.routes_named) context.model = settings.auto_name;
  if (ruling.pick != nullptr) context.route = known_route(settings, snapshot, ruling.pick->route);
  if (!ruling.narrows()) return;
  std::vector<Destination>& places = context.allowed.emplace();
  for (const RouteDetails* route : routes) {
    if (ruling.allows(*route))
      std::ranges::move(destinations_of(settings, *route), std::back_inserter(places));
  }
}

// The router is not told what the rules have ruled out, so that it still says when a conversation is private.
void take_decision(const Settings& settings, const Snapshot& snapshot, const Decision& decision,
                   RoutingContext& context) {
  std::vector<const RouteDetails*>& candidates = context.candidates;
  for (const Candidate& candidate : decision.candidates) {
    const RouteDetails& route = *details_of(snapshot, candidate.route);
    if (candidate.route != unwanted_route(decision) && context.ruling.allows(route))
      candidates.push_back(&route);
    if (candidate.cost > decision.candidates.front().cost)
      std::ranges::move(destinations_of(settings, route), std::back_inserter(context.dearer));
  }
  if (context.ruling.pick != nullptr || decision.candidates.empty()) return;
  const RouteDetails* wanted =
      details_of(snapshot, decision.route.value_or(decision.candidates.front().route));
  if (!context.ruling.allows(*wanted)) {
    std::erase_if(candidates, [](const RouteDetails* route) { return !may_be_guessed(*route); });
    put_nearest_first(settings, context, *wanted, candidates);
    wanted = candidates.empty() ? nullptr : candidates.front();
  }
  if (decision.route) context.route = wanted;
}

std::string route_at(const Settings& settings, const Snapshot& snapshot, const RoutingContext& context,
                     const Target& target) {
  const bool stays = context.affinity && context.affinity->to == target.to;
  std::string route = stays && target.route.empty() ? context.affinity->route : target.route;
  if (!stays && route.empty() && context.route != nullptr) route = context.route->name;
  const RouteDetails* model = model_at(settings, snapshot, target.to, route);
  return model != nullptr ? model->name : route;
}

}  // namespace turnout::serving::gateway
