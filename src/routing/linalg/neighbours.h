// Exact nearest neighbours among vectors of unit length, and clusters of them.
#pragma once

#include <cstddef>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

struct NearVector {
  std::size_t row;
  float cosine;
};

// Of the `count` highest values, or of all if there are fewer, highest first. Ties go to the earlier.
std::vector<std::size_t> places_of_highest(std::span<const float> values, std::size_t count);

// For each query, its `count` nearest rows. Memory stays linear, and time is queries times rows.
std::vector<std::vector<NearVector>> nearest_rows(const Matrix& queries, const Matrix& rows,
                                                  std::size_t count, ThreadPool& pool);

// Spherical k-means from the first `count` rows. Each centre is the direction of the mean of at least
// `min_members` rows, so there may be fewer than `count`, which is from 1 to rows / min_members.
Matrix cluster_centres(const Matrix& rows, std::size_t count, std::size_t min_members, ThreadPool& pool);

}  // namespace turnout::routing
