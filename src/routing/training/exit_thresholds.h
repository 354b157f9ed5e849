#pragma once

#include "routing/heads/fitter.h"
#include "routing/router/state.h"

namespace turnout::routing {

// Makes the state's stages and thresholds from fitted heads, and records how they do in its info.
// Removes from `fit` any early stage that could never answer.
void fit_stages(Fit& fit, const TrainOptions& options, Router::State& state);

}  // namespace turnout::routing
