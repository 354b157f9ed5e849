#include "analysis/traffic/clusters.h"

#include <algorithm>
#include <utility>

namespace turnout::analysis {
namespace {

Rows most_typical_first(const Rows& members, const routing::Matrix& cosines) {
  std::vector<std::pair<float, std::size_t>> order;
  for (const std::size_t row : members) {
    float sum = 0;
    for (const std::size_t other : members) sum += cosines[row][other];
    order.emplace_back(-sum, row);
  }
  std::ranges::sort(order);
  Rows rows;
  for (const auto& [negated, row] : order) rows.push_back(row);
  return rows;
}

}  // namespace

// The nearest-neighbour chain, which takes quadratic time: follow nearest neighbours until two are one
// another's.
std::vector<Rows> cluster(const routing::Matrix& cosines, float min_cosine) {
  const std::size_t size = cosines.rows();
  routing::Matrix links = cosines;
  std::vector<Rows> open(size);  // empty once joined to another, or finished
  for (std::size_t row = 0; row < size; ++row) open[row] = {row};
  std::vector<Rows> finished;
  Rows chain;
  for (std::size_t start = 0; start < size;) {
    if (chain.empty()) {
      if (open[start].empty()) {
        ++start;
        continue;
      }
      chain.push_back(start);
    }
    const std::size_t last = chain.back();
    // A tie goes to the previous link, so that the chain cannot loop.
    const std::size_t previous = chain.size() > 1 ? chain[chain.size() - 2] : size;
    std::size_t nearest = previous;
    for (std::size_t other = 0; other < size; ++other) {
      if (other == last || open[other].empty()) continue;
      if (nearest == size || links[last][other] > links[last][nearest]) nearest = other;
    }
    if (nearest == size || !(links[last][nearest] >= min_cosine)) {
      // Joining others only averages their links to it, so it will never be near enough to one.
      finished.push_back(most_typical_first(std::exchange(open[last], {}), cosines));
      chain.pop_back();
    } else if (std::ranges::find(chain, nearest) == chain.end()) {
      chain.push_back(nearest);
    } else {
      const std::size_t kept = std::min(last, nearest);
      const std::size_t gone = std::max(last, nearest);
      const float share =
          static_cast<float>(open[gone].size()) / static_cast<float>(open[kept].size() + open[gone].size());
      for (std::size_t other = 0; other < size; ++other) {
        links[other][kept] = links[kept][other] += share * (links[gone][other] - links[kept][other]);
      }
      open[kept].insert(open[kept].end(), open[gone].begin(), open[gone].end());
      open[gone].clear();
      chain.erase(std::ranges::find(chain, nearest), chain.end());
    }
  }
  return finished;
}

}  // namespace turnout::analysis
