#include "routing/linalg/neighbours.h"

#include <algorithm>
#include <functional>

namespace turnout::routing {

std::vector<std::size_t> places_of_highest(std::span<const float> values, std::size_t count) {
  // Few of the values get past the last that is kept.
  std::vector<std::size_t> best;
  best.reserve(std::min(count, values.size()) + 1);
  float last = 0;
  for (std::size_t place = 0; place < values.size() && count > 0; ++place) {
    if (place >= count && values[place] <= last) continue;
    best.insert(std::ranges::upper_bound(best, values[place], std::greater(),
                                         [&](std::size_t kept) { return values[kept]; }),
                place);
    if (best.size() > count) best.pop_back();
    last = values[best.back()];
  }
  return best;
}

std::vector<std::vector<NearVector>> nearest_rows(const Matrix& queries, const Matrix& rows,
                                                  std::size_t count, ThreadPool& pool) {
  constexpr std::size_t kQueriesAtOnce = 512;
  const Matrix columns = rows.transposed();
  const std::vector<std::size_t> all = indices(queries.rows());
  std::vector<std::vector<NearVector>> nearest(all.size());
  for (std::size_t first = 0; first < all.size(); first += kQueriesAtOnce) {
    const auto block = std::span(all).subspan(first, std::min(kQueriesAtOnce, all.size() - first));
    const Matrix cosines = multiply(queries.select_rows(block), columns, pool);
    pool.for_each(block.size(), [&](std::size_t i) {
      for (const std::size_t row : places_of_highest(cosines[i], count))
        nearest[first + i].push_back({row, cosines[i][row]});
    });
  }
  return nearest;
}

Matrix cluster_centres(const Matrix& rows, std::size_t count, std::size_t min_members, ThreadPool& pool) {
  constexpr std::size_t kRoundsAtFullSize = 2;
  Matrix centres = rows.select_rows(indices(count));
  // Small clusters go by degrees, so that their rows can gather in others.
  for (std::size_t round = 1; round <= min_members + kRoundsAtFullSize; ++round) {
    Matrix sums(centres.rows(), rows.columns());
    std::vector<std::size_t> members(centres.rows());
    const auto nearest = nearest_rows(rows, centres, 1, pool);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::size_t centre = nearest[row][0].row;
      std::ranges::transform(sums[centre], rows[row], sums[centre].begin(), std::plus());
      ++members[centre];
    }
    std::vector<std::size_t> kept = indices(centres.rows());
    std::erase_if(kept, [&](std::size_t centre) { return members[centre] < std::min(round, min_members); });
    for (const std::size_t centre : kept) set_length(sums[centre], 1);
    centres = sums.select_rows(kept);
  }
  return centres;
}

}  // namespace turnout::routing
