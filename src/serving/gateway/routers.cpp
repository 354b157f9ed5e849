#include "serving/gateway/routers.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/router/view.h"
#include "serving/gateway/places.h"
#include "serving/gateway/tool_filter.h"
#include "serving/screen/detector.h"

namespace turnout::serving::gateway {
namespace {

bool has_route_or_parent(const Snapshot& snapshot, const std::string& route) {
  return details_of(snapshot, route) != nullptr ||
         std::ranges::count(snapshot.router.info().details, route, &RouteDetails::parent) > 0;
}

bool is_known_to_rules(const Settings& settings, const Snapshot& snapshot, const std::string& route) {
  return has_route_or_parent(snapshot, route) || known_route(settings, snapshot, route) != nullptr;
}

void check_rules(const Settings& settings, const Snapshot& snapshot) {
  const auto refuse = [&](const std::string& where, const std::string& route) {
    fail(
        "the gateway's {}: '{}' is not a route; give one of the router's ({}), or a name under 'routes' that "
        "a rule picks",
        where, excerpt(route), excerpt(fmt::to_string(fmt::join(snapshot.router.info().routes, ", ")), 120));
  };
  for (const Rule& rule : settings.rules) {
    const std::string where = fmt::format("rule '{}'", excerpt(rule.name));
    if (!rule.route.empty() && known_route(settings, snapshot, rule.route) == nullptr)
      refuse(where, rule.route);
    for (const std::string& route : rule.among) {
      if (!is_known_to_rules(settings, snapshot, route)) refuse(where, route);
    }
  }
  for (const auto& [route, parameters] : settings.parameters) {
    if (!is_known_to_rules(settings, snapshot, route)) refuse("parameters", route);
  }
}

// A restrictive route's places do not count, since a conversation goes there whatever their strength.
void log_unranked(const Settings& settings, const Snapshot& snapshot, const http::Log& log) {
  std::map<std::string, Destination> places;
  for (const RouteDetails& route : snapshot.router.info().details) {
    if (restrictions_on(settings, route) != 0) continue;
    for (const Destination& place : destinations_of(settings, route)) places.emplace(place.model, place);
  }
  const auto unranked = std::ranges::find_if(
      places, [&](const auto& one) { return !is_stronger(settings, one.second, places.begin()->second); });
  if (snapshot.router.info().outcomes || unranked == places.end()) return;
  log(fmt::format(
      "gateway: nothing says whether '{}' or '{}' is stronger, so a conversation follows the router from "
      "turn to turn; list both under 'strength', or give both a price",
      places.begin()->first, unranked->first));
}

void log_unspoken(const Settings& settings, const http::Log& log) {
  for (const Restriction& restriction : settings.restrictions) {
    for (const Api api : {Api::kChat, Api::kResponses, Api::kMessages}) {
      const auto speaks = [&](const Destination& one) {
        return settings.find(one.upstream)->apis.contains(api);
      };
      if (settings.speaking(api).empty() || std::ranges::any_of(restriction.to, speaks)) continue;
      log(fmt::format(
          "gateway: no upstream that may see '{}' speaks '{}', so such requests are refused if they match",
          restriction.rule.route, name_of(api)));
    }
  }
}

void log_unpriced(const Settings& settings, const Snapshot& snapshot, const http::Log& log) {
  std::vector<Destination> places = settings.defaults;
  for (const Upstream& upstream : settings.upstreams) {
    for (const std::string& model : upstream.models) places.push_back({upstream.name, model});
  }
  for (const RouteDetails& route : snapshot.router.info().details)
    std::ranges::move(destinations_of(settings, route), std::back_inserter(places));
  std::set<std::string> models;
  for (const Destination& place : places) {
    if (settings.price_of(place) == nullptr) models.insert(place.model);
  }
  if (models.empty()) return;
  log(fmt::format("gateway: these models have no price, so their spend is not known: {}",
                  excerpt(fmt::to_string(fmt::join(models, ", ")), 300)));
}

}  // namespace

std::shared_ptr<const Snapshot> snapshot_of(Services& services, const std::string& router) {
  const auto name_of = [](const auto& live) -> const std::string& { return live->options().name; };
  return (*std::ranges::find(services.routers(), router, name_of))->snapshot();
}

const RouteDetails* details_of(const Snapshot& snapshot, const std::string& route) {
  const std::vector<RouteDetails>& routes = snapshot.router.info().details;
  const auto found = std::ranges::lower_bound(routes, route, {}, &RouteDetails::name);
  return found != routes.end() && found->name == route ? &*found : nullptr;
}

const RouteDetails* known_route(const Settings& settings, const Snapshot& snapshot,
                                const std::string& route) {
  if (const RouteDetails* details = details_of(snapshot, route)) return details;
  const auto found = std::ranges::find(settings.rules_routes, route, &RouteDetails::name);
  return found == settings.rules_routes.end() ? nullptr : &*found;
}

std::string words_of(const Snapshot& snapshot, const std::string& text) {
  const Request request(text);
  return std::string(routing::Conversation(request, routing::recipe_of(snapshot.router).harness_tags).last());
}

std::vector<LiveOptions> with_restrictions(const Settings& settings, std::vector<LiveOptions> routers) {
  for (LiveOptions& options : routers) {
    options.why_unusable = [&settings,
                            name = options.name](const Router& router) -> std::optional<std::string> {
      for (const Restriction& restriction : settings.restrictions) {
        if (restriction.router != name) continue;
        if (const auto fault = screen::why_unenforceable(router, restriction.rule.route))
          return "the gateway could no longer enforce a restriction: " + *fault;
      }
      return std::nullopt;
    };
  }
  return routers;
}

bool keep_what_routes(const Snapshot& snapshot, Request& conversation) {
  std::vector<Message>& messages = conversation.messages;
  bool is_in_tool_loop = false;
  bool is_answered = false;
  for (; !messages.empty(); messages.pop_back()) {
    const Message& last = messages.back();
    is_in_tool_loop = is_in_tool_loop || last.role == "tool";
    is_answered = is_answered || last.role != "user";
    if (last.role != "user") continue;
    // Agents send reminders under the user's role, and follow a tool's result with a screenshot.
    const Message* before = messages.size() > 1 ? &messages[messages.size() - 2] : nullptr;
    const bool is_picture = last.content.empty() && (before == nullptr || before->role == "assistant");
    if (is_picture || !words_of(snapshot, last.content).empty()) break;
  }
  const bool is_new_turn = !is_answered && !messages.empty();
  if (!messages.empty()) {
    const auto is_empty = [](const Message& message) { return message.content.empty(); };
    messages.erase(std::remove_if(messages.begin(), messages.end() - 1, is_empty), messages.end() - 1);
  }
  constexpr std::ptrdiff_t kMaxTurns = routing::Conversation::kMaxEarlier + 1;
  if (std::ssize(messages) > kMaxTurns) messages.erase(messages.begin(), messages.end() - kMaxTurns);
  if (is_in_tool_loop) messages.push_back({"tool", ""});
  return is_new_turn;
}

Request what_was_read(const Snapshot& snapshot, const Request& conversation, Basis basis) {
  const routing::InputRecipe& recipe = routing::recipe_of(snapshot.router);
  const routing::Conversation turns(conversation, recipe.harness_tags);
  Request read;
  const auto add = [&](bool by_user, std::string_view text) {
    const routing::Ends ends =
        recipe.max_tokens > 0 ? routing::ends_of(recipe, text) : routing::Ends{text, {}};
    std::string kept(ends.whole ? text : ends.head);
    if (!ends.tail.empty()) kept.append("\n").append(ends.tail);
    read.messages.insert(read.messages.begin(), {by_user ? "user" : "assistant", std::move(kept)});
  };
  add(true, turns.last());
  const std::size_t earlier =
      basis == Basis::kConversation ? std::min(turns.earlier().size(), routing::kEarlierTurnsRead) : 0;
  for (const routing::Turn& turn : turns.earlier().first(earlier)) add(turn.by_user, turn.text);
  return read;
}

std::optional<std::string> subject_of(const Decision& decision) {
  constexpr float kLikely = 0.5F;
  if (decision.route) return decision.route;
  if (decision.declined) return decision.declined;
  if (decision.confidence < kLikely || decision.in_scope < kLikely) return std::nullopt;
  return decision.candidates.front().route;
}

std::optional<std::string> unwanted_route(const Decision& decision) {
  const bool is_withheld = decision.doubt == Doubt::kWithheld;
  return is_withheld && !decision.candidates.empty() ? decision.candidates.front().route : decision.declined;
}

void check_routers(const Settings& settings, Services& services, const http::Log& log) {
  const std::shared_ptr<const Snapshot> main = snapshot_of(services, settings.router);
  if (!settings.restrictions.empty() && main->router.info().method == kLlmMethod)
    fail("a router that asks an LLM would send it private text; use another with restrictive routes");
  if (!main->router.info().outcomes && (settings.quality || settings.explore > 0)) {
    fail("the gateway's '{}' is for a router that was trained on outcomes, and '{}' was not; take it out",
         settings.quality ? "quality" : "explore", excerpt(settings.router));
  }
  check_rules(settings, *main);
  if (const auto& filter = settings.tool_filter)
    check_tool_router(snapshot_of(services, filter->router)->router, filter->router);
  log_unranked(settings, *main, log);
  log_unspoken(settings, log);
  if (settings.has_prices()) log_unpriced(settings, *main, log);
  for (const RouteDetails& route : main->router.info().details) {
    if (!settings.judge || permits(settings, restrictions_on(settings, route), settings.judge->at)) continue;
    log(fmt::format(
        "gateway: the judge may not see '{}', so it is not asked when that is among the five best routes",
        route.name));
  }
  for (const auto& [route, destinations] : settings.routes) {
    if (!is_known_to_rules(settings, *main, route))
      log(fmt::format("gateway: '{}' is not a route of '{}'; check its spelling", route, settings.router));
  }
  std::string unmapped;
  for (const RouteDetails& route : main->router.info().details) {
    if (destinations_of(settings, route).empty())
      unmapped.append(unmapped.empty() ? "" : ", ").append(route.name);
  }
  if (unmapped.empty()) return;
  log(fmt::format("gateway: these routes have no upstream of their own{}: {}",
                  settings.defaults.empty() ? ", and there is no default" : ", and go to the default",
                  excerpt(unmapped, 300)));
}

}  // namespace turnout::serving::gateway
