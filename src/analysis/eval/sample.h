#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "routing/router/view.h"

namespace turnout::analysis {

// The examples and descriptions that a router stores, if it has their texts.
std::vector<Example> stored_examples(const Router& router);

// The examples and negatives that it stores, and no name or description. Their requests are empty if it was
// saved without texts.
std::vector<Example> stored_rows(const Router& router);

bool has_text(const Request& request);

// The key by which reports group repeated requests. Unlike routing::hash_of(), which is stored, it ignores
// closing punctuation, keeps the breaks between words, and reads every message.
std::string wording_of(const Request& request);

// At most `size` of the examples that have a route and a text, taken from the routes in turn, and sorted by
// route. The choice depends on the seed and the texts, not on their order.
std::vector<Example> balanced_sample(std::span<const Example> examples, std::size_t size, unsigned seed);

}  // namespace turnout::analysis
