#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

namespace turnout::analysis {

// Highest key first, and ties in the order they had. libstdc++ 12's stable_sort draws a warning from clang.
template <typename Item, typename Key>
void sort_falling(std::vector<Item>& items, const Key& key) {
  std::vector<std::pair<double, std::size_t>> order(items.size());
  for (std::size_t i = 0; i < items.size(); ++i)
    order[i] = {-static_cast<double>(std::invoke(key, items[i])), i};
  std::ranges::sort(order);
  std::vector<Item> sorted;
  sorted.reserve(items.size());
  for (const auto& [negated, i] : order) sorted.push_back(std::move(items[i]));
  items = std::move(sorted);
}

}  // namespace turnout::analysis
