// What decides whether one router may take another's place.
#pragma once

#include <algorithm>
#include <cmath>

#include "turnout/evaluation.h"

namespace turnout::routing {

// How much less a successor may route. Accuracy counts first candidates, and a router can have them right and
// route nothing.
inline constexpr double kMaxUnrouted = 0.1;

struct Marks {
  double right = 0;   // a text of no route is right if it is not routed
  double routed = 0;  // of the examples that have a route, as is the next
  double routed_right = 0;
};

inline Marks marks_on(const Router& router, std::span<const Example> examples,
                      const ProgressCallback& progress) {
  const Evaluation scores = evaluate(router, examples, progress);
  const double right = std::round(scores.accuracy * static_cast<double>(scores.examples)) +
                       static_cast<double>(scores.negatives - scores.negatives_routed);
  const double routed_right = std::round(static_cast<double>(scores.routed + scores.negatives_routed) *
                                         (1 - scores.routed_error.value_or(0)));
  const auto with_route = static_cast<double>(std::max<std::size_t>(scores.examples, 1));
  return {right / static_cast<double>(examples.size()), static_cast<double>(scores.routed) / with_route,
          routed_right / with_route};
}

}  // namespace turnout::routing
