#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <type_traits>

namespace turnout::inline base {

// Reads all of `text` as one number, whatever the locale. Gives nothing if anything is left over, or if the
// number does not fit. Floats include "inf" and "nan"; `radix` is for integers.
template <typename Number>
std::optional<Number> to_number(std::string_view text, int radix = 10) {
  Number number{};
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  std::from_chars_result read{};
  if constexpr (std::is_integral_v<Number>) {
    read = std::from_chars(begin, end, number, radix);
  } else {
    read = std::from_chars(begin, end, number);
  }
  return read.ec == std::errc() && read.ptr == end ? std::optional(number) : std::nullopt;
}

}  // namespace turnout::inline base
