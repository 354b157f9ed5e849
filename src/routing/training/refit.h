// Fits a router of the default method again, on the examples that it now has.
#pragma once

#include <functional>
#include <vector>

#include "routing/training/gate.h"
#include "turnout/learning.h"

namespace turnout::routing {

// Always returns the new fit. It is deterministic, so a server can repeat a refit that it once accepted.
Router fit_again(const Router& router, const std::vector<Example>& validation,
                 const ProgressCallback& progress);

// Compares a new fit with the router that it would replace, by way of check_replacement().
using RefitCheck = std::function<GateResult(const Router& refitted)>;

// Keeps the new fit only if it keeps the router's error budget and passes `check`. Without a `check`, the old
// and the new way of fitting are compared on a fifth of the router's own examples.
Refit gated_refit(const Router& router, const std::vector<Example>& validation, const RefitCheck& check,
                  const ProgressCallback& progress);

}  // namespace turnout::routing
