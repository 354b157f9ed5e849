// Fits the chance that a text belongs to some route, which times the confidence is the certainty.
// docs/methods.md#certainty explains it.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "routing/heads/fitter.h"

namespace turnout::routing {

// The weights of the head's scope evidence, and a bias. They are fitted first on the folds, and then on any
// validation examples.
std::vector<float> fit_certainty(const FittedHead& fitted);

struct KeptOut {
  std::span<const HeldOut> rows;
  double share;
};

// What validation may not let in, unless the folds do. Traffic that the model cannot follow looks like noise
// that has a route, and must not teach the router to pass everything.
std::array<KeptOut, 2> kept_out_by(const FittedHead& fitted);

}  // namespace turnout::routing
