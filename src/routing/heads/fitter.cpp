#include "routing/heads/fitter.h"

#include <algorithm>
#include <utility>

namespace turnout::routing {

Scores scores_of(std::vector<float> routes) {
  const float top = *std::max_element(routes.begin(), routes.end());
  return {std::move(routes), top};
}

double accuracy_of(std::span<const HeldOut> rows) {
  double right = 0;
  double count = 0;
  for (const HeldOut& row : rows) {
    count += row.route != kNoRoute ? 1 : 0;
    right += row.route == best_route(row.scores) ? 1 : 0;
  }
  return count > 0 ? right / count : 0;
}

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
