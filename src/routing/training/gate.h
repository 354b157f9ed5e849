// The gate that decides whether one router may take another's place, after a refit or a reload.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "turnout/router.h"

namespace turnout::routing {

struct Gate {
  double tolerance = 0;     // how far accuracy may fall
  double min_accuracy = 0;  // what it must reach in any case
  bool is_server = false;   // whether a refusal speaks of a check file and the router in use
};

struct GateResult {
  std::size_t examples = 0;  // how many the two routers were compared on
  double before = 0;         // their accuracies, where a text of no route is right if it is not routed
  double after = 0;
  std::optional<std::string> refusal{};  // why the new router may not take the old one's place
  RoutingCounts routing_before{};
  RoutingCounts routing_after{};
};

// Refuses `after` if it is less accurate than `before` on the examples, or clearly worse for users: if it
// misroutes more, or routes far fewer rightly, and gains too little on the other side to make up for it.
GateResult check_replacement(const Router& before, const Router& after, std::span<const Example> examples,
                             const Gate& gate, const ProgressCallback& progress);

RoutingCounts routing_on(const Router& router, std::span<const Example> examples,
                         const ProgressCallback& progress);

// The share of the routed examples that go wrong. Repeats count once, since they are no further evidence.
double routed_error_on(const Router& router, std::span<const Example> examples,
                       const ProgressCallback& progress);

// Corrections join a fit after its thresholds have been set. Says so if they break its error budget.
std::optional<std::string> budget_broken_by_corrections(const Router& fitted,
                                                        std::span<const Example> validation,
                                                        const ProgressCallback& progress);

}  // namespace turnout::routing
