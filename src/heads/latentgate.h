// "LatentGate: Low-Latency Semantic Routing via Frozen-Backbone Probing of Small Language Models": one
// layer's mean, standardised, whitened to k principal components, and read by logistic regression.
#pragma once

#include <memory>

#include "heads/fitter.h"

namespace turnout {

std::unique_ptr<Fitter> make_latentgate_fitter(const FitContext& context);
std::shared_ptr<const Head> load_latentgate(const SavedHead& saved);

}  // namespace turnout
