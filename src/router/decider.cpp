#include "router/decider.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout {

Decider::Decider(const Router::State& state, const RouteOptions& options)
    : state_(state), options_(options), permitted_(state.info.routes.size()) {
  if (options.top_k < 1) fail<UsageError>("top_k must be at least 1, not {}", options.top_k);
  if (options.allow.empty() && options.deny.empty()) return;

  const std::vector<std::string>& routes = state.info.routes;
  excluded_.assign(routes.size(), !options.allow.empty());
  const auto mark = [&](const std::vector<std::string>& names, bool excluded) {
    for (const std::string& name : names) {
      const auto found = std::lower_bound(routes.begin(), routes.end(), name);
      if (found == routes.end() || *found != name) {
        fail<UsageError>("cannot {} '{}': the router has no such route; check its spelling",
                         excluded ? "deny" : "allow", excerpt(name));
      }
      excluded_[found - routes.begin()] = excluded;
    }
  };
  mark(options.allow, false);
  mark(options.deny, true);
  permitted_ = std::count(excluded_.begin(), excluded_.end(), false);
  if (permitted_ == 0) fail<UsageError>("every route is denied; leave at least one");
}

void Decider::decide(const Stage& stage, const Scores& scores, const Opinion& opinion,
                     Decision& decision) const {
  decision.layers = deepest_layer(stage.head->taps());
  fill(scores, probabilities_of(stage.calibration, scores, opinion), opinion, decision);
  decision.verdict = verdict_of(state_.thresholds, opinion);
  if (!excluded_.empty() && excluded_[opinion.route]) {
    decision.excluded = state_.info.routes[opinion.route];
    // It was sure of a route that is not on offer, so the text belongs to none that is.
    if (decision.verdict == Verdict::kRouted) decision.verdict = Verdict::kOutOfScope;
  }
  if (decision.verdict == Verdict::kRouted) decision.route = decision.candidates[0].route;
}

void Decider::reject(Decision& decision) const {
  const std::vector<float> even(state_.info.routes.size(), 1 / static_cast<float>(state_.info.routes.size()));
  fill({even}, even, {}, decision);
  decision.verdict = Verdict::kOutOfScope;
}

// Routes are ranked by score, since small probabilities round to ties. Excluding some leaves the others' as
// they are.
void Decider::fill(const Scores& scores, const std::vector<float>& probabilities, const Opinion& opinion,
                   Decision& decision) const {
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
    const std::size_t second = !excluded_.empty() && excluded_[opinion.route] ? 0 : 1;
    if (second < decision.candidates.size()) explanation.runner_up = decision.candidates[second];
  }
  decision.candidates.resize(std::min(listed, permitted_));
  decision.confidence = decision.candidates[0].probability;
  decision.in_scope = opinion.in_scope;
  decision.router_version = state_.info.version;
}

}  // namespace turnout
