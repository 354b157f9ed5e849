// Pieces of JSON, for output that is formatted directly.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/json_string.h"

namespace turnout::inline base {

inline std::string string_or_null(const std::optional<std::string>& text) {
  return text ? json_string(*text) : "null";
}

template <typename Number>
std::string number_or_null(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "null";
}

template <typename Items, typename Format>
std::string joined(const Items& items, const Format& format) {
  std::string out;
  for (const auto& item : items) out += (out.empty() ? "" : ",") + format(item);
  return out;
}

template <typename Items, typename Format>
std::string json_list(const Items& items, const Format& format) {
  return fmt::format("[{}]", joined(items, format));
}

}  // namespace turnout::inline base
