#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "turnout/examples.h"

namespace turnout {

// The examples as a router file holds them (docs/router-file.md). `routes` is sorted.
TensorMap example_tensors(std::span<const Example> examples, const std::vector<std::string>& routes);

// The same without anything that users wrote.
TensorMap without_texts(const TensorMap& examples);

}  // namespace turnout
