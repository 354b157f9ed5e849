#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "router/state.h"

namespace turnout {

// The examples and descriptions that a router stores, if it has their texts.
std::vector<Example> stored_examples(const Router::State& state);

// At most `size` of the examples that have a route and a text, taken from the routes in turn, and sorted by
// route. The choice depends on the seed and the texts, not on their order.
std::vector<Example> balanced_sample(std::span<const Example> examples, std::size_t size, unsigned seed);

}  // namespace turnout
