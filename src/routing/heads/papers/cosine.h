// LatentGate's baselines: the cosine to each route's nearest example, or to the mean of its examples.
#pragma once

#include <memory>

#include "routing/heads/fitter.h"

namespace turnout::routing {

std::unique_ptr<Fitter> make_cosine_fitter(bool centroids, const FitContext& context);
std::shared_ptr<const Head> load_cosine(const SavedHead& saved);

}  // namespace turnout::routing
