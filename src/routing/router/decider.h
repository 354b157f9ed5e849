#pragma once

#include <vector>

#include "routing/router/state.h"

namespace turnout::routing {

// Turns a stage's view of a prompt into the decision that one call's options ask for.
class Decider {
 public:
  // Throws a UsageError for options that are out of range, name no route, or leave none.
  Decider(const Router::State& state, const RouteOptions& options);

  void decide(const Stage& stage, const Scores& scores, const Prediction& prediction,
              Decision& decision) const;
  // For a request without text.
  void reject(Decision& decision) const;

  // Stays with a request's current route. False if it has none that the router has and the options permit.
  bool keep(const std::optional<std::string>& current, Decision& decision) const;

  bool permits(std::size_t route) const { return excluded_.empty() || !excluded_[route]; }

 private:
  void fill(const Scores& scores, const std::vector<float>& probabilities, const Prediction& prediction,
            Decision& decision) const;

  void name_parent(const Stage& stage, const Scores& scores, const Prediction& prediction,
                   Decision& decision) const;

  const Router::State& state_;
  const RouteOptions& options_;
  std::vector<bool> excluded_;  // by route; empty if none is
  std::size_t permitted_;
};

// Or kNoRoute.
std::size_t place_of_route(const Router::State& state, std::string_view name);

// These set the verdict and all that goes with it.
void route_to(const RouteDetails& route, Decision& decision);
void withhold(Verdict verdict, Decision& decision);

}  // namespace turnout::routing
