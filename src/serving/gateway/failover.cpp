#include "serving/gateway/failover.h"

#include <algorithm>

#include "base/utf8.h"

namespace turnout::serving::gateway {
namespace {

using api::Refusal;

void add(std::vector<Target>& targets, const std::vector<Destination>& destinations, const char* reason) {
  for (const Destination& destination : destinations) {
    if (std::ranges::count(targets, destination, &Target::to) == 0) targets.push_back({destination, reason});
  }
}

bool is_able(const Settings& settings, const RoutingContext& context, const Destination& destination) {
  const Upstream& upstream = *settings.find(destination.upstream);
  return (upstream.takes_images || !context.has_images) && (upstream.takes_tools || !context.has_tools);
}

Confinement confinement_of(const Settings& settings, const RoutingContext& context) {
  const auto all = static_cast<Confinement>((1ULL << settings.restrictions.size()) - 1);
  return context.has_unknown_past ? all : context.confinement;
}

std::vector<Target> for_named(const Settings& settings, const RoutingContext& context) {
  std::vector<Target> targets;
  add(targets, settings.serving(context.model), "named");
  if (!targets.empty()) return targets;
  throw no_such_model(context.model);
}

std::vector<Target> for_auto(const Settings& settings, const RoutingContext& context) {
  constexpr const char* kReasons[] = {"previous_response", "tool_loop", "pinned"};
  std::vector<Target> targets;
  if (context.affinity)
    add(targets, {context.affinity->second}, kReasons[static_cast<int>(context.affinity->first)]);
  if (context.explored != nullptr) add(targets, destinations_of(settings, *context.explored), "explore");
  if (context.route != nullptr)
    add(targets, destinations_of(settings, *context.route), context.is_judged ? "judge" : "route");
  const auto switched_on = [&](std::vector<Destination> places) {
    std::erase_if(places,
                  [&](const Destination& one) { return std::ranges::count(context.switched_off, one) > 0; });
    return places;
  };
  add(targets, switched_on(settings.defaults), "default");
  const auto can_serve = [&](const Target& target) { return is_able(settings, context, target.to); };
  for (const RouteDetails* candidate : context.candidates) {
    if (may_be_guessed(*candidate) && (context.chooses_models || std::ranges::none_of(targets, can_serve)))
      add(targets, destinations_of(settings, *candidate), "best_guess");
  }
  for (const Restriction* restriction : settings.matched(context.confinement))
    add(targets, switched_on(restriction->to), "confined");
  if (!targets.empty()) return targets;
  if (settings.shadow) {
    throw Refusal(400, "no_destination", "model",
                  "model: in shadow mode the gateway picks none; name one, or give the gateway a default");
  }
  throw Refusal(400, "no_destination", "model",
                "model: the gateway has no upstream for this request's route; name a model, or give the "
                "gateway a default");
}

// With one upstream there is no choice to get wrong, unless the model matters to a restrictive route.
void check_unknown_response(const Settings& settings, const std::vector<Target>& targets, bool is_auto) {
  const std::size_t choices = is_auto ? settings.upstreams.size() : targets.size();
  if (choices == 1 && (!is_auto || settings.restrictions.empty())) return;
  throw Refusal(
      400, "previous_response_not_found", "previous_response_id",
      "previous_response_id: the gateway did not relay that response, or has forgotten it; send the "
      "whole conversation, or name a model that one upstream serves");
}

void keep_to_held_state(const Settings& settings, const RoutingContext& context,
                        std::vector<Target>& targets) {
  if (context.follows_unknown_response)
    check_unknown_response(settings, targets, context.model == settings.auto_name);
  if (!context.affinity || context.affinity->first != Affinity::kHeldState) return;
  const std::string& holder = context.affinity->second.upstream;
  std::erase_if(targets, [&](const Target& target) { return target.to.upstream != holder; });
  if (!targets.empty()) return;
  throw Refusal(400, "held_elsewhere", "model",
                fmt::format("model: the upstream '{}' holds this conversation, and does not serve '{}'; keep "
                            "the model, or send the whole conversation",
                            printable(holder), excerpt(context.model)));
}

// Another model cannot take over a tool loop or a conversation that an upstream holds, so these never fail
// over.
void stay_in_session(const RoutingContext& context, std::vector<Target>& targets) {
  if (!context.affinity || context.affinity->first == Affinity::kHeader) return;
  const auto same = std::ranges::find(targets, context.affinity->second, &Target::to);
  if (same != targets.end()) targets = {*same};
}

}  // namespace

Refusal no_such_model(std::string_view model) {
  return {404, "model_not_found", "model",
          fmt::format("model: there is none named '{}'; /v1/models lists them", excerpt(model))};
}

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

bool can_take(const Settings& settings, const RoutingContext& context, const RouteDetails& route) {
  return std::ranges::any_of(destinations_of(settings, route), [&](const Destination& place) {
    return permits(settings, confinement_of(settings, context), place) && is_able(settings, context, place);
  });
}

bool permits(const Settings& settings, Confinement confinement, const Destination& destination) {
  return std::ranges::all_of(settings.matched(confinement), [&](const Restriction* restriction) {
    return std::ranges::count(restriction->to, destination) > 0;
  });
}

std::string names_of(const Settings& settings, Confinement confinement) {
  std::string names;
  for (const Restriction* restriction : settings.matched(confinement))
    names.append(names.empty() ? "" : ", ").append(restriction->rule.route);
  return names;
}

std::vector<Target> failover_list(const Settings& settings, RoutingContext context) {
  context.confinement = confinement_of(settings, context);
  if (context.confinement != 0 && !context.redirection.empty()) {
    throw Refusal(403, "confined", context.redirection,
                  fmt::format("{}: could take a restricted request ({}) to another model; leave it out",
                              context.redirection, printable(names_of(settings, context.confinement))));
  }
  std::vector<Target> targets =
      context.model == settings.auto_name ? for_auto(settings, context) : for_named(settings, context);
  keep_to_held_state(settings, context, targets);

  std::erase_if(targets,
                [&](const Target& target) { return !permits(settings, context.confinement, target.to); });
  if (targets.empty() && context.affinity && context.affinity->first == Affinity::kHeldState &&
      !permits(settings, context.confinement, context.affinity->second)) {
    throw Refusal(403, "confined", "previous_response_id",
                  fmt::format("the request is restricted ({}), and its earlier turns are held by the "
                              "upstream '{}', which may not see it; "
                              "send the whole conversation, without the id of a response or a conversation",
                              printable(names_of(settings, context.confinement)),
                              printable(context.affinity->second.upstream)));
  }
  if (targets.empty()) {
    throw Refusal(
        403, "confined", "model",
        fmt::format("the request is restricted ({}), and no model that it could go to may see it; "
                    "ask for '{}' or a permitted model, with the whole conversation",
                    printable(names_of(settings, context.confinement)), printable(settings.auto_name)));
  }
  std::erase_if(targets, [&](const Target& target) { return !is_able(settings, context, target.to); });
  if (targets.empty()) {
    const char* both = context.has_tools ? "images and tools" : "images";
    throw Refusal(400, "no_able_upstream", "",
                  fmt::format("no upstream that this request may go to is marked as taking {}; name another "
                              "model, or mark one in the gateway's configuration{}",
                              context.has_images ? both : "tools",
                              context.confinement != 0 ? " (a restriction confines this request)" : ""));
  }
  stay_in_session(context, targets);
  return targets;
}

std::vector<Target> shadow_failover_list(const Settings& settings, RoutingContext context) {
  if (context.model == settings.auto_name) {
    context.route = nullptr;
    context.candidates.clear();
    context.switched_off.clear();
  } else {
    context.has_images = context.has_tools = false;
  }
  return failover_list(settings, std::move(context));
}

}  // namespace turnout::serving::gateway
