#include "routing/policy/verdicts.h"

namespace turnout::routing {

Verdict verdict_of(const Thresholds& thresholds, const Opinion& opinion) {
  if (opinion.in_scope < 0.5F) return Verdict::kOutOfScope;
  const bool sure = opinion.confidence >= thresholds.confidence && opinion.in_scope >= thresholds.in_scope &&
                    opinion.confidence >= thresholds.route_confidence[opinion.route];
  return sure ? Verdict::kRouted : Verdict::kAmbiguous;
}

bool leaves_early(float exit_score, const Thresholds& thresholds, const Opinion& opinion) {
  return opinion.scope_score >= exit_score && thresholds.route_confidence[opinion.route] == 0 &&
         verdict_of(thresholds, opinion) == Verdict::kRouted;
}

}  // namespace turnout::routing
