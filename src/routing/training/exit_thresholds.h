#pragma once

#include <vector>

#include "routing/heads/fitter.h"
#include "routing/router/state.h"

namespace turnout::routing {

// Makes the state's stages and thresholds from fitted heads, and records how they do in its info.
// `validation` has each head's scores of the validation examples, of which there may be none.
void fit_stages(const Fit& fit, const std::vector<std::vector<HeldOut>>& validation,
                const TrainOptions& options, Router::State& state);

}  // namespace turnout::routing
