#include "routing/heads/default/route_symbols.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/fail.h"

namespace turnout::routing {
namespace {

std::vector<std::int32_t> sorted_set(std::vector<std::int32_t> symbols) {
  std::ranges::sort(symbols);
  return {symbols.begin(), std::unique(symbols.begin(), symbols.end())};
}

}  // namespace

RouteSymbols::RouteSymbols(std::vector<std::vector<std::int32_t>> by_route) {
  sets_.reserve(by_route.size());
  for (Set& symbols : by_route) sets_.push_back(std::make_shared<const Set>(sorted_set(std::move(symbols))));
}

RouteSymbols::RouteSymbols(const TensorMap& tensors, std::size_t routes) {
  const auto symbols = copy_tensor<std::int32_t>(tensors, "ids", {tensor_named(tensors, "ids").elements()});
  const auto starts = copy_tensor<std::int64_t>(tensors, "starts", {routes + 1});
  if (starts[0] != 0 || !std::ranges::is_sorted(starts) || starts.back() != std::ssize(symbols))
    fail("its tokens are not in order of route");
  sets_.reserve(routes);
  for (std::size_t route = 0; route < routes; ++route) {
    sets_.push_back(
        std::make_shared<const Set>(symbols.begin() + starts[route], symbols.begin() + starts[route + 1]));
  }
}

TensorMap RouteSymbols::tensors() const {
  Set symbols;
  std::vector<std::int64_t> starts{0};
  for (std::size_t route = 0; route < sets_.size(); ++route) {
    std::ranges::copy(of(route), std::back_inserter(symbols));
    starts.push_back(std::ssize(symbols));
  }
  return {{"ids", Tensor::of(symbols, {symbols.size()})}, {"starts", Tensor::of(starts, {starts.size()})}};
}

bool RouteSymbols::has(std::size_t route, std::int32_t symbol) const {
  return std::ranges::binary_search(of(route), symbol);
}

void RouteSymbols::add(std::size_t route, std::span<const std::int32_t> symbols) {
  if (std::ranges::all_of(symbols, [&](std::int32_t symbol) { return has(route, symbol); })) return;
  Set both;
  std::ranges::set_union(of(route), sorted_set({symbols.begin(), symbols.end()}), std::back_inserter(both));
  sets_[route] = std::make_shared<const Set>(std::move(both));
}

void RouteSymbols::remove(std::size_t route, std::span<const std::int32_t> symbols) {
  if (symbols.empty()) return;
  Set rest;
  std::ranges::set_difference(of(route), sorted_set({symbols.begin(), symbols.end()}),
                              std::back_inserter(rest));
  sets_[route] = std::make_shared<const Set>(std::move(rest));
}

RouteSymbols RouteSymbols::renumbered(std::span<const std::size_t> future, std::size_t routes) const {
  RouteSymbols next;
  next.sets_.resize(routes);
  for (std::size_t route = 0; route < sets_.size(); ++route) {
    if (future[route] >= routes) continue;
    if (next.sets_[future[route]]) {
      next.add(future[route], of(route));
    } else {
      next.sets_[future[route]] = sets_[route];
    }
  }
  return next;
}

}  // namespace turnout::routing
