#include "serving/gateway/context_steps.h"

#include <algorithm>

#include "serving/api/refusal.h"
#include "serving/gateway/model_choice.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {

RoutingContext context_of(const Settings& settings, const Snapshot& snapshot, const Protocol& protocol,
                          const Operation& operation, ChatRequest& chat) {
  const bool is_keep = operation.kind == Operation::Kind::kKeep;
  if (!protocol.is_routed && chat.model == settings.auto_name)
    api::refuse("model", "the vectors of two models cannot be compared, so none is chosen for you; name one");
  RoutingContext context{.model = chat.model.empty() || is_keep ? settings.auto_name : chat.model,
                         .api = protocol.api,
                         .leaves_model = is_keep || (chat.model.empty() && chat.has_held_prompt),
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
  const Rule* rule =
      first_match(settings.rules,
                  {key_name, request.headers, context.model, context.model == settings.auto_name,
                   context.tokens, context.has_images, context.has_tools, words},
                  snapshot.switched_off);
  if (rule == nullptr) return;
  context.rule = rule;
  context.model = settings.auto_name;
  if (rule->route) context.route = known_route(settings, snapshot, rule->route->name);
  if (rule->among.empty()) return;
  std::vector<Destination>& places = context.allowed.emplace();
  for (const RouteDetails& route : snapshot.router.info().details) {
    if (rule->allows(route)) std::ranges::move(destinations_of(settings, route), std::back_inserter(places));
  }
}

// The router is not told what a rule has ruled out, so that it still says when a conversation is private.
void take_decision(const Settings& settings, const Snapshot& snapshot, const Decision& decision,
                   RoutingContext& context) {
  const auto is_allowed = [&](const RouteDetails& route) {
    return context.rule == nullptr || context.rule->allows(route);
  };
  for (const Candidate& candidate : decision.candidates) {
    const RouteDetails& route = *details_of(snapshot, candidate.route);
    if (candidate.route != unwanted_route(decision) && is_allowed(route))
      context.candidates.push_back(&route);
    if (candidate.cost > decision.candidates.front().cost)
      std::ranges::move(destinations_of(settings, route), std::back_inserter(context.dearer));
  }
  if (context.is_picked_by_rule() || !decision.route) return;
  context.route = details_of(snapshot, *decision.route);
  if (is_allowed(*context.route)) return;
  const auto next =
      std::ranges::find_if(context.candidates, [](const RouteDetails* one) { return may_be_guessed(*one); });
  context.route = next == context.candidates.end() ? nullptr : *next;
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
