#pragma once

#include <cstddef>
#include <span>

#include "routing/linalg/matrix.h"
#include "turnout/inspection.h"

namespace turnout::analysis {

inline constexpr std::size_t kMaxMappedRoutes = 200;

// The rows are grouped by route, and `sizes` says how many each route has: at least one.
Space measure_space(routing::Matrix rows, std::span<const std::size_t> sizes, ThreadPool& pool);

}  // namespace turnout::analysis
