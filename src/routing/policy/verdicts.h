// From predictions to verdicts.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "routing/policy/calibration.h"
#include "turnout/decision.h"

namespace turnout::routing {

// Below any of these a prediction that is in scope is ambiguous.
struct Thresholds {
  float certainty = 0;
  std::vector<float> route_confidence{};  // by route; 0 for one that demands nothing of its own
  // Routers of file format 1 have these in place of `certainty`, and their error budgets rest on them.
  float confidence = 0;
  float in_scope = 0;
};

// A route must be likelier right than wrong, and by a wider margin when there are few routes.
constexpr float default_certainty(std::size_t routes) {
  return 0.5F + 0.2F / static_cast<float>(routes);
}

// What keeps a prediction that is in scope from being routed, if anything does.
std::optional<Doubt> doubt_of(const Thresholds& thresholds, const Prediction& prediction);

Verdict verdict_of(const Thresholds& thresholds, const Prediction& prediction);

// Whether a stage before the last may answer. Only the last may choose a route that demands confidence,
// or judge a text that may decline.
bool leaves_early(float exit_score, const Thresholds& thresholds, const Prediction& prediction);

}  // namespace turnout::routing
