#pragma once

#include <cstddef>
#include <span>

#include "routing/linalg/matrix.h"
#include "turnout/inspection.h"

namespace turnout {

inline constexpr std::size_t kMostMappedRoutes = 200;

// The rows are grouped by route, and `sizes` says how many each route has: at least one.
Space measure_space(Matrix rows, std::span<const std::size_t> sizes, ThreadPool& pool);

}  // namespace turnout
