#include "heads/route_symbols.h"

#include <algorithm>

#include "base/fail.h"

namespace turnout {

RouteSymbols::RouteSymbols(std::vector<std::vector<std::int32_t>> by_route) : starts_{0} {
  for (std::vector<std::int32_t>& symbols : by_route) {
    // After a lesson, all but the last few are in order.
    const auto rest = std::ranges::is_sorted_until(symbols);
    std::sort(rest, symbols.end());
    std::ranges::inplace_merge(symbols, rest);
    symbols_.insert(symbols_.end(), symbols.begin(), std::unique(symbols.begin(), symbols.end()));
    starts_.push_back(std::ssize(symbols_));
  }
}

RouteSymbols::RouteSymbols(const TensorMap& tensors, std::size_t routes)
    : symbols_(copy_tensor<std::int32_t>(tensors, "ids", {tensor_named(tensors, "ids").elements()})),
      starts_(copy_tensor<std::int64_t>(tensors, "starts", {routes + 1})) {
  if (starts_[0] != 0 || !std::is_sorted(starts_.begin(), starts_.end()) ||
      starts_.back() != std::ssize(symbols_)) {
    fail("its tokens are not in order of route");
  }
}

TensorMap RouteSymbols::tensors() const {
  return {{"ids", Tensor::of(symbols_, {symbols_.size()})},
          {"starts", Tensor::of(starts_, {starts_.size()})}};
}

}  // namespace turnout
