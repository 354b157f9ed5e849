#pragma once

#include <span>
#include <vector>

#include "heads/fitter.h"
#include "turnout/decision.h"

namespace turnout {

// Turns one head's scores into probabilities and a verdict. The defaults leave the head's own softmax, and
// route all.
struct Calibration {
  float sharpness = 1;  // the inverse of the softmax's temperature
  // in_scope = floor + (1 - floor) * sigmoid(slope * (scope score - midpoint)); below one half is out of
  // scope.
  float scope_floor = 1;
  float scope_slope = 0;
  float scope_midpoint = 0;
  float least_confidence = 0;  // below this is ambiguous

  bool operator==(const Calibration&) const = default;
};

struct Judgement {
  std::vector<float> probabilities;  // by route
  float confidence = 0;
  float in_scope = 0;
  Verdict verdict = Verdict::kOutOfScope;
};

Judgement judge(const Calibration& calibration, Scores scores);

// The sharpness under which the held-out rows' own routes are likeliest.
float fit_sharpness(std::span<const HeldOut> held_out);

// Fits the scope fields from the scope scores of held-out rows and of negatives. With no negatives in_scope
// only ranks texts, from one half up, and none is rejected.
void fit_scope(std::vector<float> in_scope, const std::vector<float>& negatives, Calibration& calibration);

}  // namespace turnout
