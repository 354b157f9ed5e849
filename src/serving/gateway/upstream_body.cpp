#include "serving/gateway/upstream_body.h"

#include <algorithm>

#include "base/json.h"
#include "serving/gateway/made_items.h"
#include "serving/gateway/places.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {
namespace {

// A model that only stands in for the route's own might refuse them.
std::string parameters_for(const RequestState& state, const Target& target) {
  const Settings& settings = state.settings;
  if (settings.parameters.empty() || state.operation.kind != Operation::Kind::kAnswer) return "";
  const RouteDetails* route = known_route(settings, *state.snapshot, target.route);
  if (route == nullptr || std::ranges::count(destinations_of(settings, *route), target.to) == 0) return "";
  for (const std::string& name : {route->name, route->parent}) {
    if (const auto found = settings.parameters.find(name); found != settings.parameters.end())
      return found->second.at(static_cast<std::size_t>(state.protocol.api));
  }
  return "";
}

}  // namespace

BodyChanges changes_for(const RequestState& state, const RoutingContext& sent, const Target& target) {
  const bool has_model =
      state.operation.kind != Operation::Kind::kKeep && target.to.model != state.chat.model;
  BodyChanges changes{has_model ? target.to.model : "", parameters_for(state, target),
                      cuts_for(state.settings, sent, target)};
  if (!state.tools) return changes;
  for (const OptionalTool* tool : state.tools->dropped()) changes.tools.push_back(tool->at);
  return changes;
}

std::string changed_body(const std::string& body, std::span<const Member> fields,
                         const BodyChanges& changes) {
  Json patch = changes.parameters.empty() ? Json::object() : Json::parse(changes.parameters);
  if (!changes.model.empty()) patch["model"] = changes.model;
  if (patch.empty() && changes.thoughts.empty() && changes.tools.empty()) return body;
  JsonEdit edit(body, fields);
  edit.merge(patch);
  for (const std::size_t at : changes.thoughts) edit.cut(at);
  for (const std::size_t at : changes.tools) edit.cut(at);
  return edit.result();
}

}  // namespace turnout::serving::gateway
