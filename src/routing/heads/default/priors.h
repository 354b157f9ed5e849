// What the default method's evidence is believed to mean before any row is held out.
#pragma once

#include <cstddef>
#include <span>

#include "routing/heads/fitter.h"

namespace turnout::routing {

// `examples` has each route's number of them, which leaves out its name and description. `traffic_length` is
// that of the space's map, or 0. `fitted` already has its tokens_per_route.
void set_vote_priors(std::span<const std::size_t> examples, float traffic_length, FittedHead& fitted);
void set_probe_priors(FittedHead& fitted);

}  // namespace turnout::routing
