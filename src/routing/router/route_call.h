#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "routing/classifier/classifier.h"
#include "routing/text/choose.h"
#include "routing/text/plan.h"
#include "turnout/router.h"

namespace turnout::routing {

// One call's options, checked against a router. Here the names of routes become indices on the way in, and
// names again on the way out: decision() is the only place where a classifier's Decision is made. Its
// arguments outlive it.
class RouteCall {
 public:
  // Throws a UsageError for options that are out of range, name no route, or leave none.
  RouteCall(const Router::State& state, const RouteOptions& options);
  RouteCall(const RouteCall&) = delete;
  RouteCall& operator=(const RouteCall&) = delete;

  const Router::State& state() const { return state_; }
  const RouteOptions& options() const { return options_; }
  const Query& query() const { return query_; }

  // The request outlives the results of these.
  Conversation conversation(const Request& request) const;
  Plan plan(const Request& request) const;
  CurrentRoute current_route(const Request& request) const;

  Classification classify_nothing() const;
  ViewPrediction prediction(const Classification& answer, std::size_t tokens = 0,
                            bool truncated = false) const;
  std::vector<Neighbour> neighbours(const Classification& answer) const;

  // `source` is the classification of the view that was chosen.
  Decision decision(const Choice& choice, const Classification& source,
                    const std::optional<TokenUsage>& usage = {},
                    const std::optional<Judgement>& judgement = {}) const;
  // The same where there is nothing to choose from: one prompt, or the current route.
  Decision decision(const Classification& answer, std::size_t tokens, bool truncated) const;
  Decision decision_to_stay(std::size_t route) const;

 private:
  const Router::State& state_;
  const RouteOptions& options_;
  Query query_;
  std::vector<std::string> harness_tags_;  // the router's and the call's; empty if the call adds none
};

// A route with a min_confidence acts on something. Only the classifier's own confidence may choose it.
inline bool is_guarded(const RouteDetails& route) {
  return route.min_confidence.value_or(0) > 0;
}

}  // namespace turnout::routing
