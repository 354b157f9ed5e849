#pragma once

#include <functional>
#include <span>
#include <vector>

namespace turnout::routing {

// Returns the value at `x` and writes the gradient.
using Objective = std::function<double(std::span<const float> x, std::span<float> gradient)>;

// L-BFGS, until |gradient| <= tolerance * |x|, rounding stalls it, or 1,000 iterations pass.
// Returns the best point seen. It keeps two vectors for each step of `history`.
std::vector<float> minimise(const Objective& objective, std::vector<float> start, float tolerance,
                            int history = 10);

}  // namespace turnout::routing
