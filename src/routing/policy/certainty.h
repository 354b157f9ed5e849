// Fits the chance that a text belongs to some route, which times the confidence is the certainty.
// docs/methods.md#certainty explains it.
#pragma once

#include <vector>

#include "routing/heads/fitter.h"

namespace turnout::routing {

// The weights of the head's scope evidence, and a bias. They are fitted first on the folds, and then on any
// validation examples.
std::vector<float> fit_certainty(const FittedHead& fitted);

}  // namespace turnout::routing
