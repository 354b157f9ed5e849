#pragma once

#include <span>
#include <vector>

#include "turnout/examples.h"
#include "turnout/router.h"

namespace turnout::analysis {

// A decision for each, a batch at a time, so that progress can be reported.
inline std::vector<Decision> route_all(const Router& router, std::span<const Example> rows,
                                       const RouteOptions& options, const ProgressCallback& progress) {
  constexpr std::size_t kBatch = 256;
  std::vector<Decision> decisions;
  std::vector<Request> batch;
  for (const Example& row : rows) {
    batch.push_back(row.request);
    if (batch.size() < kBatch && &row != &rows.back()) continue;
    for (Decision& decision : router.route_batch(batch, options)) decisions.push_back(std::move(decision));
    if (progress) progress({"routing", decisions.size(), rows.size()});
    batch.clear();
  }
  return decisions;
}

}  // namespace turnout::analysis
