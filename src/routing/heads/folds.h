#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace turnout::routing {

struct Split {
  std::vector<std::size_t> training;
  std::vector<std::size_t> held_out;
};

// A split for each fold that has rows, until they hold out `enough` rows between them.
std::vector<Split> splits_of(std::span<const int> folds, std::size_t enough);

template <typename T>
std::vector<T> select(const std::vector<T>& values, std::span<const std::size_t> rows) {
  std::vector<T> selected;
  selected.reserve(rows.size());
  for (const std::size_t row : rows) selected.push_back(values[row]);
  return selected;
}

}  // namespace turnout::routing
