#pragma once

#include <optional>
#include <vector>

#include "turnout/inspection.h"

namespace turnout::analysis {

// Measures it in one pass of the router's model over a balanced_sample(). Returns nothing if fewer than two
// examples have a text that the model can read.
std::optional<Geometry> measure_geometry(const Router& router, std::vector<Example> sample,
                                         const ProgressCallback& progress);

}  // namespace turnout::analysis
