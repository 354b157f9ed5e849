#pragma once

#include "router/state.h"
#include "turnout/learning.h"

namespace turnout {

// Adds examples of the router's own routes just as they are, with `ids` counting on from its highest.
// `was_wrong` may say of each whether the router had it wrong.
Router::State with_corrections(const Router::State& state, std::span<const Example> corrections,
                               const ProgressCallback& progress, const std::vector<bool>& was_wrong = {});

}  // namespace turnout
