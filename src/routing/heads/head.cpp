#include "routing/heads/head.h"

#include <algorithm>

#include "routing/linalg/neighbours.h"

namespace turnout::routing {

std::size_t best_route(const Scores& scores) {
  return std::max_element(scores.routes.begin(), scores.routes.end()) - scores.routes.begin();
}

std::vector<std::size_t> best_routes(std::span<const float> scores, std::size_t count) {
  return places_of_highest(scores, count);
}

}  // namespace turnout::routing
