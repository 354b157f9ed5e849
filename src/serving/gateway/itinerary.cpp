#include "serving/gateway/itinerary.h"

#include <algorithm>

#include "base/utf8.h"
#include "serving/gateway/refusals.h"

namespace turnout::serving::gateway {
namespace {

using api::Refusal;

std::vector<const Restriction*> matched(const Settings& settings, Confinement confinement) {
  std::vector<const Restriction*> found;
  for (std::size_t i = 0; i < settings.restrictions.size(); ++i) {
    if ((confinement >> i & 1U) != 0) found.push_back(&settings.restrictions[i]);
  }
  return found;
}

void add(std::vector<Stop>& stops, const std::vector<Destination>& destinations, const char* reason) {
  for (const Destination& destination : destinations) {
    if (std::ranges::count(stops, destination, &Stop::to) == 0) stops.push_back({destination, reason});
  }
}

bool is_able(const Settings& settings, const Situation& situation, const Destination& destination) {
  const Upstream& upstream = *settings.find(destination.upstream);
  return (upstream.takes_images || !situation.has_images) && (upstream.takes_tools || !situation.has_tools);
}

std::vector<Stop> for_named(const Settings& settings, const Situation& situation) {
  std::vector<Stop> stops;
  add(stops, settings.serving(situation.model), "named");
  if (!stops.empty()) return stops;
  throw no_such_model(situation.model);
}

std::vector<Stop> for_auto(const Settings& settings, const Situation& situation) {
  constexpr const char* kReasons[] = {"previous_response", "tool_loop", "pinned"};
  std::vector<Stop> stops;
  if (situation.tie) add(stops, {situation.tie->second}, kReasons[static_cast<int>(situation.tie->first)]);
  if (situation.route != nullptr)
    add(stops, destinations_of(settings, *situation.route), situation.is_judged ? "judge" : "route");
  add(stops, settings.defaults, "default");
  const auto can_serve = [&](const Stop& stop) { return is_able(settings, situation, stop.to); };
  for (const RouteDetails* candidate : situation.candidates) {
    // A route that demands confidence is never reached by a guess.
    if (candidate->min_confidence.value_or(0) == 0 && std::ranges::none_of(stops, can_serve))
      add(stops, destinations_of(settings, *candidate), "best_guess");
  }
  for (const Restriction* restriction : matched(settings, situation.confinement))
    add(stops, restriction->to, "confined");
  if (!stops.empty()) return stops;
  if (settings.shadow) {
    throw Refusal(400, "no_destination", "model",
                  "model: in shadow mode the gateway picks none; name one, or give the gateway a default");
  }
  throw Refusal(400, "no_destination", "model",
                "model: the gateway has no upstream for this request's route; name a model, or give the "
                "gateway a default");
}

// With one upstream there is no choice to get wrong, unless the model matters to a restrictive route.
void check_unknown_response(const Settings& settings, const std::vector<Stop>& stops, bool is_auto) {
  const std::size_t places = is_auto ? settings.upstreams.size() : stops.size();
  if (places == 1 && (!is_auto || settings.restrictions.empty())) return;
  throw Refusal(
      400, "previous_response_not_found", "previous_response_id",
      "previous_response_id: the gateway did not relay that response, or has forgotten it; send the "
      "whole conversation, or name a model that one upstream serves");
}

void keep_to_ties(const Settings& settings, const Situation& situation, std::vector<Stop>& stops) {
  if (situation.follows_unknown_response)
    check_unknown_response(settings, stops, situation.model == settings.auto_name);
  if (!situation.tie || situation.tie->first != Tie::kHeldState) return;
  const std::string& holder = situation.tie->second.upstream;
  std::erase_if(stops, [&](const Stop& stop) { return stop.to.upstream != holder; });
  if (!stops.empty()) return;
  throw Refusal(400, "held_elsewhere", "model",
                fmt::format("model: the upstream '{}' holds this conversation, and does not serve '{}'; keep "
                            "the model, or send the whole conversation",
                            printable(holder), excerpt(situation.model)));
}

// Another model cannot take over in the middle of these, so there is no failing over.
void stay_if_tied(const Situation& situation, std::vector<Stop>& stops) {
  if (!situation.tie || situation.tie->first == Tie::kHeader) return;
  const auto tied = std::ranges::find(stops, situation.tie->second, &Stop::to);
  if (tied != stops.end()) stops = {*tied};
}

}  // namespace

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

bool permits(const Settings& settings, Confinement confinement, const Destination& destination) {
  return std::ranges::all_of(matched(settings, confinement), [&](const Restriction* restriction) {
    return std::ranges::count(restriction->to, destination) > 0;
  });
}

std::string names_of(const Settings& settings, Confinement confinement) {
  std::string names;
  for (const Restriction* restriction : matched(settings, confinement))
    names.append(names.empty() ? "" : ", ").append(restriction->rule.route);
  return names;
}

std::vector<Stop> itinerary(const Settings& settings, Situation situation) {
  if (situation.has_unknown_past)
    situation.confinement = static_cast<Confinement>((1ULL << settings.restrictions.size()) - 1);
  if (situation.confinement != 0 && !situation.redirection.empty()) {
    throw Refusal(403, "confined", situation.redirection,
                  fmt::format("{}: could take a restricted request ({}) to another model; leave it out",
                              situation.redirection, printable(names_of(settings, situation.confinement))));
  }
  std::vector<Stop> stops =
      situation.model == settings.auto_name ? for_auto(settings, situation) : for_named(settings, situation);
  keep_to_ties(settings, situation, stops);

  std::erase_if(stops, [&](const Stop& stop) { return !permits(settings, situation.confinement, stop.to); });
  if (stops.empty() && situation.tie && situation.tie->first == Tie::kHeldState &&
      !permits(settings, situation.confinement, situation.tie->second)) {
    throw Refusal(403, "confined", "previous_response_id",
                  fmt::format("the request is restricted ({}), and its earlier turns are held by the "
                              "upstream '{}', which may not see it; "
                              "send the whole conversation, without the id of a response or a conversation",
                              printable(names_of(settings, situation.confinement)),
                              printable(situation.tie->second.upstream)));
  }
  if (stops.empty()) {
    throw Refusal(
        403, "confined", "model",
        fmt::format("the request is restricted ({}), and no model that it could go to may see it; "
                    "ask for '{}' or a permitted model, with the whole conversation",
                    printable(names_of(settings, situation.confinement)), printable(settings.auto_name)));
  }
  std::erase_if(stops, [&](const Stop& stop) { return !is_able(settings, situation, stop.to); });
  if (stops.empty()) {
    const char* both = situation.has_tools ? "images and tools" : "images";
    throw Refusal(400, "no_able_upstream", "",
                  fmt::format("no upstream that this request may go to is marked as taking {}; name another "
                              "model, or mark one in the gateway's configuration{}",
                              situation.has_images ? both : "tools",
                              situation.confinement != 0 ? " (a restriction confines this request)" : ""));
  }
  stay_if_tied(situation, stops);
  return stops;
}

std::vector<Stop> shadow_itinerary(const Settings& settings, Situation situation) {
  if (situation.model == settings.auto_name) {
    situation.route = nullptr;
    situation.candidates.clear();
  } else {
    situation.has_images = situation.has_tools = false;
  }
  return itinerary(settings, std::move(situation));
}

}  // namespace turnout::serving::gateway
