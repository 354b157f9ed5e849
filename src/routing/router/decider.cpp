#include "routing/router/decider.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::routing {

Decider::Decider(const Router::State& state, const RouteOptions& options)
    : state_(state), options_(options), permitted_(state.info.routes.size()) {
  if (options.top_k < 1) fail<UsageError>("top_k must be at least 1, not {}", options.top_k);
  if (options.current_route && place_of_route(state, *options.current_route) == kNoRoute)
    fail<UsageError>("the current route '{}' is none of the router's; check its spelling",
                     excerpt(*options.current_route));
  if (options.allow.empty() && options.deny.empty()) return;

  excluded_.assign(state.info.routes.size(), !options.allow.empty());
  const auto mark = [&](const std::vector<std::string>& names, bool excluded) {
    for (const std::string& name : names) {
      const std::size_t route = place_of_route(state, name);
      if (route == kNoRoute) {
        fail<UsageError>("cannot {} '{}': the router has no such route; check its spelling",
                         excluded ? "deny" : "allow", excerpt(name));
      }
      excluded_[route] = excluded;
    }
  };
  mark(options.allow, false);
  mark(options.deny, true);
  permitted_ = std::count(excluded_.begin(), excluded_.end(), false);
  if (permitted_ == 0) fail<UsageError>("every route is denied; leave at least one");
}

void Decider::decide(const Stage& stage, const Scores& scores, const Prediction& prediction,
                     Decision& decision) const {
  decision.layers = inference::deepest_layer(stage.head->taps());
  fill(scores, probabilities_of(stage.calibration, scores, prediction), prediction, decision);
  decision.verdict = verdict_of(state_.thresholds, prediction);
  if (!excluded_.empty() && excluded_[prediction.route]) {
    decision.excluded = state_.info.routes[prediction.route];
    // It was sure of a route that is not on offer, so the text belongs to none that is.
    if (decision.verdict == Verdict::kRouted) decision.verdict = Verdict::kOutOfScope;
  }
  if (decision.verdict == Verdict::kRouted) route_to(state_.info.details[prediction.route], decision);
  if (decision.verdict != Verdict::kOutOfScope && !decision.excluded)
    name_parent(stage, scores, prediction, decision);
}

// A route that is the parent of others counts as one of them.
void Decider::name_parent(const Stage& stage, const Scores& scores, const Prediction& prediction,
                          Decision& decision) const {
  constexpr float kSureOfParent = 0.85F;
  const std::vector<RouteDetails>& routes = state_.info.details;
  const RouteDetails& best = routes[prediction.route];
  const bool is_routed = decision.verdict == Verdict::kRouted;
  if (best.parent.empty() && is_routed) return;
  const std::string& parent = best.parent.empty() ? best.name : best.parent;
  std::vector<std::size_t> family;
  bool has_children = false;
  for (std::size_t route = 0; route < routes.size(); ++route) {
    has_children = has_children || routes[route].parent == parent;
    if (permits(route) && (routes[route].parent == parent || routes[route].name == parent))
      family.push_back(route);
  }
  if (!has_children) return;
  const float total = chance_among(stage.calibration, scores, prediction, family);
  const bool is_sure = total >= std::max(kSureOfParent, state_.thresholds.confidence) &&
                       prediction.in_scope >= state_.thresholds.in_scope;
  if (!is_routed && !is_sure) return;
  decision.parent = parent;
  decision.parent_confidence = total;
}

bool Decider::keep(const std::optional<std::string>& current, Decision& decision) const {
  const std::size_t route = current ? place_of_route(state_, *current) : kNoRoute;
  if (route == kNoRoute || !permits(route)) return false;
  decision = {.route = current,
              .confidence = 1,
              .in_scope = 1,
              .candidates = {{*current, 1}},
              .tokens = decision.tokens,
              .layers = decision.layers,
              .router_version = state_.info.version,
              .basis = Basis::kCurrentRoute};
  if (options_.explain) decision.explanation.emplace();
  route_to(state_.info.details[route], decision);
  return true;
}

std::size_t place_of_route(const Router::State& state, std::string_view name) {
  const std::vector<std::string>& routes = state.info.routes;
  const auto found = std::lower_bound(routes.begin(), routes.end(), name);
  return found != routes.end() && *found == name ? found - routes.begin() : kNoRoute;
}

void route_to(const RouteDetails& route, Decision& decision) {
  decision.verdict = Verdict::kRouted;
  decision.route = route.name;
  decision.target = route.target;
  decision.metadata = route.metadata;
  if (decision.parent == route.parent) return;
  decision.parent = route.parent.empty() ? std::nullopt : std::optional(route.parent);
  decision.parent_confidence = decision.parent ? decision.confidence : 0;
}

void withhold(Verdict verdict, Decision& decision) {
  decision.verdict = verdict;
  decision.route.reset();
  decision.target.clear();
  decision.metadata.clear();
  if (verdict == Verdict::kAmbiguous) return;
  decision.parent.reset();
  decision.parent_confidence = 0;
}

void Decider::reject(Decision& decision) const {
  const std::vector<float> even(state_.info.routes.size(), 1 / static_cast<float>(state_.info.routes.size()));
  fill({even}, even, {}, decision);
  decision.verdict = Verdict::kOutOfScope;
}

// Routes are ranked by score, since small probabilities round to ties. Excluding some leaves the others' as
// they are.
void Decider::fill(const Scores& scores, const std::vector<float>& probabilities,
                   const Prediction& prediction, Decision& decision) const {
  std::vector<float> ranking = scores.routes;
  for (std::size_t route = 0; route < excluded_.size(); ++route) {
    if (excluded_[route]) ranking[route] = -std::numeric_limits<float>::infinity();
  }
  const auto listed = static_cast<std::size_t>(options_.top_k);
  for (const std::size_t route :
       best_routes(ranking, std::min(std::max<std::size_t>(listed, 2), permitted_))) {
    decision.candidates.push_back({state_.info.routes[route], probabilities[route]});
  }
  if (options_.explain) {
    Explanation& explanation = decision.explanation.emplace();
    for (const NearRow& near : scores.nearest)
      explanation.nearest.push_back(state_.examples.neighbour(near, state_.info.routes));
    // When the best route is excluded, the first candidate is the one that came second to it.
    const std::size_t second = !excluded_.empty() && excluded_[prediction.route] ? 0 : 1;
    if (second < decision.candidates.size()) explanation.runner_up = decision.candidates[second];
  }
  decision.candidates.resize(std::min(listed, permitted_));
  decision.confidence = decision.candidates[0].probability;
  decision.in_scope = prediction.in_scope;
  decision.router_version = state_.info.version;
}

}  // namespace turnout::routing
