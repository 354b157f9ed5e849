#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/tensor.h"

namespace turnout {

// Which tokens occur in each route's examples. A mean lets one strong keyword hide that the rest of a prompt
// is about something else; counting the tokens that the route has never seen shows it.
class RouteSymbols {
 public:
  RouteSymbols() = default;
  // `by_route` may have repeats, in any order.
  explicit RouteSymbols(std::vector<std::vector<std::int32_t>> by_route);
  RouteSymbols(const TensorMap& tensors, std::size_t routes);
  TensorMap tensors() const;

  // Sorted.
  std::span<const std::int32_t> of(std::size_t route) const {
    return {symbols_.begin() + starts_[route], symbols_.begin() + starts_[route + 1]};
  }

 private:
  std::vector<std::int32_t> symbols_;  // each route's, sorted
  std::vector<std::int64_t> starts_;   // of each route's, then their end
};

}  // namespace turnout
