#include "routing/policy/verdicts.h"

namespace turnout::routing {

Verdict verdict_of(const Thresholds& thresholds, const Prediction& prediction) {
  if (prediction.in_scope < 0.5F) return Verdict::kOutOfScope;
  const bool sure = prediction.confidence >= thresholds.confidence &&
                    prediction.in_scope >= thresholds.in_scope &&
                    prediction.confidence >= thresholds.route_confidence[prediction.route];
  return sure ? Verdict::kRouted : Verdict::kAmbiguous;
}

bool leaves_early(float exit_score, const Thresholds& thresholds, const Prediction& prediction) {
  return prediction.scope_score >= exit_score && thresholds.route_confidence[prediction.route] == 0 &&
         verdict_of(thresholds, prediction) == Verdict::kRouted;
}

}  // namespace turnout::routing
