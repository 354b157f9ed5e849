#include "routing/policy/verdicts.h"

namespace turnout::routing {

Verdict verdict_of(const Thresholds& thresholds, const Prediction& prediction) {
  if (prediction.in_scope < 0.5F || prediction.stance == Stance::kDeclines) return Verdict::kOutOfScope;
  const float demanded = thresholds.route_confidence[prediction.route];
  if (demanded > 0 && prediction.stance == Stance::kMayDecline) return Verdict::kAmbiguous;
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
