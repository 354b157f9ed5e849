#include "heads/head.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace turnout {

std::size_t best_route(const Scores& scores) {
  return std::max_element(scores.routes.begin(), scores.routes.end()) - scores.routes.begin();
}

std::vector<std::size_t> best_routes(std::span<const float> scores, std::size_t count) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + static_cast<std::ptrdiff_t>(std::min(count, order.size()));
  std::partial_sort(order.begin(), end, order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair(-scores[a], a) < std::pair(-scores[b], b);
  });
  order.erase(end, order.end());
  return order;
}

}  // namespace turnout
