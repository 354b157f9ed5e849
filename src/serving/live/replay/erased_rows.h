// Finding an erased text among a router's examples, for which no model is needed.
#pragma once

#include "routing/format/example_store.h"
#include "serving/live/replay/serialization.h"

namespace turnout::serving::live {

// The rows that have an erased text, in ascending order.
std::vector<std::size_t> rows_with(const routing::ExampleStore& examples, const Erasure& erased);

// Counts those rows in a router file. Other tensors are skipped, so that a bundled model takes no memory.
// Returns nothing if the file has been replaced meanwhile, or cannot be read.
std::optional<std::size_t> count_rows_with(const Feed& file, const Erasure& erased);

}  // namespace turnout::serving::live
