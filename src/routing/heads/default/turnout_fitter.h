#pragma once

#include <memory>

#include "routing/heads/fitter.h"

namespace turnout::routing {

// Fits the default method: a voting head on a few layers, behind a probe on the embeddings.
std::unique_ptr<Fitter> make_turnout_fitter(const FitContext& context);

}  // namespace turnout::routing
