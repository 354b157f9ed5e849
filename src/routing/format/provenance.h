// An example's origin and date, as the fields of an exported row.
#pragma once

#include "routing/format/example_store.h"

namespace turnout::routing {

// Reads the fields `origin` and `date`. Values that example_at() would not write are ignored.
History history_of(const Example& example);

// The rows that are examples or negatives, in the order in which the router got them.
std::vector<std::size_t> example_rows(const ExampleStore& store);
// The rows that are descriptions or names, and came from lessons.
std::vector<std::size_t> learned_texts(const ExampleStore& store);
// A row as an example with the fields `id`, `origin` and `date`. The store must have its texts.
Example example_at(const ExampleStore& store, std::size_t row, const std::vector<std::string>& routes);
// What export_dataset() returns. Throws if the store has no texts.
Dataset dataset_of(const ExampleStore& store, const RouterInfo& info);

}  // namespace turnout::routing
