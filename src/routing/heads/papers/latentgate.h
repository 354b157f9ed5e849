// Fitting a ProbeHead. Avg-MLP and Tail-MLP are LatentGate's steps with other choices made in advance.
#pragma once

#include <memory>

#include "routing/heads/fitter.h"

namespace turnout::routing {

std::unique_ptr<Fitter> make_latentgate_fitter(const FitContext& context);
std::unique_ptr<Fitter> make_mlp_fitter(inference::Pooling pooling, const FitContext& context);

}  // namespace turnout::routing
