#include "routing/heads/default/route_tokens.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/fail.h"

namespace turnout::routing {
namespace {

std::vector<std::int32_t> sorted_set(std::vector<std::int32_t> token_ids) {
  std::ranges::sort(token_ids);
  return {token_ids.begin(), std::unique(token_ids.begin(), token_ids.end())};
}

}  // namespace

RouteTokens::RouteTokens(std::vector<std::vector<std::int32_t>> by_route) {
  sets_.reserve(by_route.size());
  for (Set& token_ids : by_route)
    sets_.push_back(std::make_shared<const Set>(sorted_set(std::move(token_ids))));
}

RouteTokens::RouteTokens(const TensorMap& tensors, std::size_t routes) {
  const auto token_ids = copy_tensor<std::int32_t>(tensors, "ids", {tensor_named(tensors, "ids").elements()});
  const auto starts = copy_tensor<std::int64_t>(tensors, "starts", {routes + 1});
  if (starts[0] != 0 || !std::ranges::is_sorted(starts) || starts.back() != std::ssize(token_ids))
    fail("its tokens are not in order of route");
  sets_.reserve(routes);
  for (std::size_t route = 0; route < routes; ++route) {
    sets_.push_back(std::make_shared<const Set>(token_ids.begin() + starts[route],
                                                token_ids.begin() + starts[route + 1]));
  }
}

TensorMap RouteTokens::tensors() const {
  Set token_ids;
  std::vector<std::int64_t> starts{0};
  for (std::size_t route = 0; route < sets_.size(); ++route) {
    std::ranges::copy(of(route), std::back_inserter(token_ids));
    starts.push_back(std::ssize(token_ids));
  }
  return {{"ids", Tensor::of(token_ids, {token_ids.size()})},
          {"starts", Tensor::of(starts, {starts.size()})}};
}

bool RouteTokens::has(std::size_t route, std::int32_t token_id) const {
  return std::ranges::binary_search(of(route), token_id);
}

void RouteTokens::add(std::size_t route, std::span<const std::int32_t> token_ids) {
  if (std::ranges::all_of(token_ids, [&](std::int32_t token_id) { return has(route, token_id); })) return;
  Set both;
  std::ranges::set_union(of(route), sorted_set({token_ids.begin(), token_ids.end()}),
                         std::back_inserter(both));
  sets_[route] = std::make_shared<const Set>(std::move(both));
}

void RouteTokens::remove(std::size_t route, std::span<const std::int32_t> token_ids) {
  if (token_ids.empty()) return;
  Set rest;
  std::ranges::set_difference(of(route), sorted_set({token_ids.begin(), token_ids.end()}),
                              std::back_inserter(rest));
  sets_[route] = std::make_shared<const Set>(std::move(rest));
}

RouteTokens RouteTokens::renumbered(std::span<const std::size_t> new_route, std::size_t routes) const {
  RouteTokens next;
  next.sets_.resize(routes);
  for (std::size_t route = 0; route < sets_.size(); ++route) {
    if (new_route[route] >= routes) continue;
    if (next.sets_[new_route[route]]) {
      next.add(new_route[route], of(route));
    } else {
      next.sets_[new_route[route]] = sets_[route];
    }
  }
  return next;
}

}  // namespace turnout::routing
