#include "routing/policy/verdicts.h"

#include <algorithm>

namespace turnout::routing {
namespace {

// Confidence supposes that some route is right, so it cannot guard a route against a lookalike: "delete the
// last email" is like no route but the one that deletes an account.
bool is_too_risky(const Prediction& prediction, float min_confidence) {
  // Few requests rule out a near miss more firmly than this.
  constexpr float kAlwaysTolerated = 0.05F;
  return prediction.stance == Stance::kMayDecline ||
         prediction.near_miss > std::max(1 - min_confidence, kAlwaysTolerated);
}

}  // namespace

Verdict verdict_of(const Thresholds& thresholds, const Prediction& prediction) {
  if (prediction.in_scope < 0.5F || prediction.stance == Stance::kDeclines) return Verdict::kOutOfScope;
  const float demanded = thresholds.route_confidence[prediction.route];
  if (demanded > 0 && is_too_risky(prediction, demanded)) return Verdict::kAmbiguous;
  const bool sure = prediction.certainty >= thresholds.certainty && prediction.confidence >= demanded &&
                    prediction.confidence >= thresholds.confidence &&
                    prediction.in_scope >= thresholds.in_scope;
  return sure ? Verdict::kRouted : Verdict::kAmbiguous;
}

bool leaves_early(float exit_score, const Thresholds& thresholds, const Prediction& prediction) {
  return prediction.scope_score >= exit_score && thresholds.route_confidence[prediction.route] == 0 &&
         prediction.stance == Stance::kAsks && verdict_of(thresholds, prediction) == Verdict::kRouted;
}

}  // namespace turnout::routing
