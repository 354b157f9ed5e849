// Pieces of the sentences that users read.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace turnout::inline base {

// Gives "1 route" or "2 routes".
inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Joins `describe(item)` of at most `max_items` with commas, and ends with "..." if there are more.
template <typename Items, typename Describe>
std::string first_few(const Items& items, std::size_t max_items, const Describe& describe) {
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), max_items); ++i)
    text += (i > 0 ? ", " : "") + describe(items[i]);
  return items.size() > max_items ? text + ", ..." : text;
}

}  // namespace turnout::inline base
