#include "base/escapes.h"

#include <algorithm>

#include "base/number.h"

namespace turnout::inline base {
namespace {

std::uint32_t base64_value(char digit) {
  if (is_ascii_upper(digit)) return digit - 'A';
  if (is_ascii_lower(digit)) return digit - 'a' + 26;
  if (is_ascii_digit(digit)) return digit - '0' + 52;
  return digit == '+' ? 62 : 63;
}

// `from` is not inside an escape.
std::size_t find_lone_surrogate(std::string_view json, std::size_t from) {
  constexpr std::uint32_t kHigh = 0xD800;
  constexpr std::uint32_t kLow = 0xDC00;
  const auto half_at = [&](std::size_t at) {
    return hex_escape(json.substr(at), "\\u", 4).value_or(0) & 0xFC00U;
  };
  for (std::size_t at = json.find('\\', from); at != std::string_view::npos; at = json.find('\\', at + 2)) {
    if (at + 1 < json.size() && json[at + 1] != 'u') continue;  // most are line breaks
    const std::uint32_t half = half_at(at);
    if (half == kHigh && half_at(at + 6) == kLow) {
      at += 6;
    } else if (half == kHigh || half == kLow) {
      return at;
    }
  }
  return std::string_view::npos;
}

}  // namespace

std::optional<std::uint32_t> hex_escape(std::string_view text, std::string_view mark, std::size_t digits) {
  if (!text.starts_with(mark) || text.size() < mark.size() + digits) return std::nullopt;
  return to_number<std::uint32_t>(text.substr(mark.size(), digits), 16);
}

std::string percent_decoded(std::string_view text, char plus, bool* has_bad_escape) {
  std::string decoded;
  while (!text.empty()) {
    if (const std::optional<std::uint32_t> byte = hex_escape(text, "%", 2)) {
      decoded += static_cast<char>(*byte);
      text.remove_prefix(3);
      continue;
    }
    if (text[0] == '%' && has_bad_escape != nullptr) *has_bad_escape = true;
    decoded += text[0] == '+' ? plus : text[0];
    text.remove_prefix(1);
  }
  return decoded;
}

void mend_lone_surrogates(char* json, std::size_t size) {
  for (std::size_t at = 0; (at = find_lone_surrogate({json, size}, at)) != std::string_view::npos;)
    std::copy_n("fffd", 4, json + at + 2);
}

std::string_view without_lone_surrogates(std::string_view json, std::string& copy) {
  if (find_lone_surrogate(json, 0) == std::string_view::npos) return json;
  copy = json;
  mend_lone_surrogates(copy.data(), copy.size());
  return copy;
}

std::string base64_decoded(std::string_view text) {
  std::string decoded;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char c : text) {
    bits = bits << 6U | base64_value(c);
    count = is_base64_digit(c) ? count + 6 : 0;
    if (count < 8) continue;
    count -= 8;
    decoded += static_cast<char>(bits >> count);
  }
  return decoded;
}

}  // namespace turnout::inline base
