#include "routing/heads/folds.h"

#include <utility>

#include "routing/heads/fitter.h"

namespace turnout::routing {

std::vector<Split> splits_of(std::span<const int> folds, std::size_t enough) {
  std::vector<Split> splits;
  std::size_t held_out = 0;
  for (int fold = 0; fold < kFolds && held_out < enough; ++fold) {
    Split split;
    for (std::size_t row = 0; row < folds.size(); ++row)
      (folds[row] == fold ? split.held_out : split.training).push_back(row);
    held_out += split.held_out.size();
    if (!split.held_out.empty()) splits.push_back(std::move(split));
  }
  return splits;
}

}  // namespace turnout::routing
