// Groups of requests that are alike enough to be a route.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "analysis/traffic/clusters.h"
#include "turnout/traffic.h"

namespace turnout::analysis {

// Clustering is quadratic in time and memory.
inline constexpr std::size_t kMaxGrouped = 3000;

// Requests of one wording.
struct Wording {
  const Request* request = nullptr;
  std::size_t count = 0;
  std::string nearest_route{};
};

// Each is sorted with its most typical first, and the largest come first. `vectors` has a row for each
// wording, and `unrelated` is the usual cosine of texts of two routes.
std::vector<Rows> groups_of(std::span<const Wording> wordings, const routing::Matrix& vectors,
                            float unrelated, ThreadPool& pool);

// It has no name yet.
ProposedRoute proposal_of(std::span<const Wording> wordings, const Rows& members);

}  // namespace turnout::analysis
