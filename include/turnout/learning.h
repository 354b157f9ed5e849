#pragma once

#include <string>
#include <vector>

#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

struct Lesson {
  std::vector<Example> examples{};           // of routes that the router has, or of new ones
  std::vector<RouteDetails> routes{};        // a description counts as an example
  std::vector<std::string> remove_routes{};  // these go first, so a route can be replaced
};

// A router that has learned the lesson, and shares the model with `router`. It keeps the calibration and the
// thresholds, but no longer promises an error budget. Throws a UsageError for a method that can only be
// trained again: all but latentgate with its linear probe, normstat, vecstat-kl and vecstat-cos.
Router learn(const Router& router, const Lesson& lesson, const ProgressCallback& progress = {});

}  // namespace turnout
