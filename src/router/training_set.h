#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "turnout/examples.h"

namespace turnout {

// The examples in an order, and in folds, that depend on their contents alone.
struct TrainingSet {
  struct Row {
    const Example* example;
    std::size_t route;
    int fold;
  };

  std::vector<std::string> routes;  // sorted
  std::vector<Row> rows;            // shuffled by a hash of the text
  std::vector<const Example*> negatives;
};

// Throws if there are fewer than two routes, or a route's name is unusable.
TrainingSet arrange_examples(std::span<const Example> examples);

// "data.jsonl:7", or the start of the text if it came from no file.
std::string place_of(const Example& example);

}  // namespace turnout
