#include "routing/heads/head.h"

#include <algorithm>
#include <functional>

namespace turnout::routing {

std::size_t best_route(const Scores& scores) {
  return std::max_element(scores.routes.begin(), scores.routes.end()) - scores.routes.begin();
}

std::vector<std::size_t> best_routes(std::span<const float> scores, std::size_t count) {
  // Few of the scores get past the last that is kept.
  std::vector<std::size_t> best;
  best.reserve(std::min(count, scores.size()) + 1);
  float last = 0;
  for (std::size_t route = 0; route < scores.size() && count > 0; ++route) {
    if (route >= count && scores[route] <= last) continue;
    best.insert(std::ranges::upper_bound(best, scores[route], std::greater(),
                                         [&](std::size_t kept) { return scores[kept]; }),
                route);
    if (best.size() > count) best.pop_back();
    last = scores[best.back()];
  }
  return best;
}

}  // namespace turnout::routing
