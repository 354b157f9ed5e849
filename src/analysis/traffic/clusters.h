#pragma once

#include <cstddef>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::analysis {

using Rows = std::vector<std::size_t>;

// Average linkage: joins clusters while the mean cosine between two is at least `min_cosine`. `cosines` is
// symmetric. Every row is in one cluster, and a cluster's rows are sorted by their mean cosine with it,
// highest first.
std::vector<Rows> cluster(const routing::Matrix& cosines, float min_cosine);

}  // namespace turnout::analysis
