// An example's origin and date, as the fields of an exported row.
#pragma once

#include "routing/format/example_store.h"

namespace turnout::routing {

// Fields that are not ours, or not as we write them, say nothing.
History history_of(const Example& example);

// In the order in which the router got them. It has their texts.
std::vector<std::size_t> example_rows(const ExampleStore& store);
// The descriptions and names that came from lessons.
std::vector<std::size_t> learned_texts(const ExampleStore& store);
Example example_at(const ExampleStore& store, std::size_t row, const std::vector<std::string>& routes);
// What export_dataset() returns. Throws if the store has no texts.
Dataset dataset_of(const ExampleStore& store, const RouterInfo& info);

}  // namespace turnout::routing
