#pragma once

#include "router/state.h"
#include "turnout/learning.h"

namespace turnout {

// Adds examples of the router's own routes just as they are, with `ids` counting on from its highest.
Router::State with_corrections(const Router::State& state, std::span<const Example> corrections,
                               const ProgressCallback& progress);

}  // namespace turnout
