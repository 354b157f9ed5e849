#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/tensor.h"

namespace turnout::routing {

// Which tokens occur in each route's examples. A mean lets one strong keyword hide that the rest of a prompt
// is about something else; counting the tokens that the route has never seen shows it. Copies share the sets
// that neither has changed.
class RouteTokens {
 public:
  RouteTokens() = default;
  // Here and below, token ids may have repeats, in any order.
  explicit RouteTokens(std::vector<std::vector<std::int32_t>> by_route);
  RouteTokens(const TensorMap& tensors, std::size_t routes);
  TensorMap tensors() const;

  // The route's token ids, sorted.
  std::span<const std::int32_t> of(std::size_t route) const {
    return sets_[route] ? *sets_[route] : std::span<const std::int32_t>();
  }
  bool has(std::size_t route, std::int32_t token_id) const;

  void add(std::size_t route, std::span<const std::int32_t> token_ids);
  void remove(std::size_t route, std::span<const std::int32_t> token_ids);
  // `new_route` has each route's place among the `routes`, or a greater number if it goes.
  RouteTokens renumbered(std::span<const std::size_t> new_route, std::size_t routes) const;

 private:
  using Set = std::vector<std::int32_t>;

  std::vector<std::shared_ptr<const Set>> sets_;  // null for an empty one
};

}  // namespace turnout::routing
