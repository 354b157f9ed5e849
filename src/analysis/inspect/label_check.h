// Finds likely mislabels by cross-validation.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "analysis/inspect/layer_means.h"

namespace turnout::analysis {

// With fewer, what is left of a route in a fold says too little about it.
inline constexpr std::size_t kMinExamplesToCheck = 4;

struct LabelCheck {
  std::size_t row = 0;
  std::size_t rival = 0;  // the best route other than its own
  float lead = 0;         // the rival's score less that of its own route
  double wrong = 0;       // the probability that its label is wrong
  bool is_mislabel = false;
};

// `labels` are those of the rows of `means`, which are distinct, sorted by label, and otherwise in random
// order. Leaves out the rows of routes with too few examples, and all of them if there is only one route.
std::vector<LabelCheck> check_labels(const LayerMeans& means, std::span<const std::size_t> labels,
                                     std::size_t routes, const ProgressCallback& progress);

}  // namespace turnout::analysis
