#include "heads/fitter.h"

#include <algorithm>

namespace turnout {

double accuracy_of(std::span<const HeldOut> rows) {
  const auto right = std::count_if(rows.begin(), rows.end(), [](const HeldOut& row) {
    const std::vector<float>& scores = row.scores.routes;
    return static_cast<std::size_t>(std::max_element(scores.begin(), scores.end()) - scores.begin()) ==
           row.route;
  });
  return rows.empty() ? 0 : static_cast<double>(right) / static_cast<double>(rows.size());
}

}  // namespace turnout
