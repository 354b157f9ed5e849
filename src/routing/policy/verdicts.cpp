#include "routing/policy/verdicts.h"

#include <algorithm>

namespace turnout::routing {
namespace {

// Confidence supposes that some route is right, so it cannot guard a route against a lookalike: "delete the
// last email" is like no route but the one that deletes an account.
std::optional<Doubt> doubt_of_guard(const Prediction& prediction, float min_confidence) {
  // Few requests rule out a near miss more firmly than this.
  constexpr float kAlwaysTolerated = 0.05F;
  if (prediction.stance == Stance::kMayDecline) return Doubt::kWithheld;
  if (prediction.confidence < min_confidence) return Doubt::kMinConfidence;
  if (prediction.near_miss > std::max(1 - min_confidence, kAlwaysTolerated)) return Doubt::kNearMiss;
  return std::nullopt;
}

// The certainty is the product of three chances, and the least of them is the main doubt.
Doubt weakest_factor(const Prediction& prediction) {
  const float asks = 1 - prediction.declining;
  const float least = std::min(prediction.confidence, asks);
  if (prediction.certainty < prediction.confidence * asks * least) return Doubt::kNoRoute;
  return asks < prediction.confidence ? Doubt::kMayDecline : Doubt::kOtherRoute;
}

}  // namespace

std::optional<Doubt> doubt_of(const Thresholds& thresholds, const Prediction& prediction) {
  if (const float demanded = thresholds.route_confidence[prediction.route]; demanded > 0) {
    if (const std::optional<Doubt> doubt = doubt_of_guard(prediction, demanded)) return doubt;
  }
  if (prediction.certainty < thresholds.certainty) {
    // Only a budget asks for more than the highest default, which is that for two routes.
    return prediction.certainty >= default_certainty(2) ? Doubt::kErrorBudget : weakest_factor(prediction);
  }
  if (prediction.confidence < thresholds.confidence) return Doubt::kOtherRoute;
  if (prediction.in_scope < thresholds.in_scope) return Doubt::kNoRoute;
  return std::nullopt;
}

Verdict verdict_of(const Thresholds& thresholds, const Prediction& prediction) {
  if (prediction.in_scope < 0.5F || prediction.stance == Stance::kDeclines) return Verdict::kOutOfScope;
  return doubt_of(thresholds, prediction) ? Verdict::kAmbiguous : Verdict::kRouted;
}

bool leaves_early(float exit_score, const Thresholds& thresholds, const Prediction& prediction) {
  return prediction.scope_score >= exit_score && thresholds.route_confidence[prediction.route] == 0 &&
         prediction.stance == Stance::kAsks && verdict_of(thresholds, prediction) == Verdict::kRouted;
}

}  // namespace turnout::routing
