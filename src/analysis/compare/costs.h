// What a router takes to run: memory and time.
#pragma once

#include <span>

#include "turnout/comparison.h"

namespace turnout::analysis {

// Sets the standing's parameters and bytes.
void measure_size(const Router& router, Standing& standing);

// `requests` is not empty.
Latency measure_latency(const Router& router, std::span<const Request> requests);

}  // namespace turnout::analysis
