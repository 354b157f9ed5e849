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
  for (const auto& [route, scores] : rows) {
    count += route != kNoRoute ? 1 : 0;
    right += route == best_route(scores) ? 1 : 0;
  }
  return count > 0 ? right / count : 0;
}

}  // namespace turnout::routing
