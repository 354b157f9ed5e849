#pragma once

#include <span>
#include <vector>

#include "routing/router/state.h"
#include "turnout/learning.h"

namespace turnout::routing {

// Adds examples of the router's own routes just as they are, with `ids` counting on from its highest.
Router::State with_corrections(const Router::State& state, std::span<const Example> corrections,
                               const ProgressCallback& progress);

// Another revision of the same fit. The model need not read again what that has learned from `first_row` on.
struct Precedent {
  Router router;
  std::size_t first_row;
};

// As learn(), for texts that a router of the default method lacks and routes that it has. learn() would first
// route each text, only to tell whether it is a correction, which `was_wrong` says here. The result is the
// same without the precedent.
Router learn_new_texts(const Router& router, std::span<const Example> examples,
                       const std::vector<bool>& was_wrong, const Precedent* precedent,
                       const ProgressCallback& progress);

}  // namespace turnout::routing
