#include "base/escapes.h"

#include "base/number.h"

namespace turnout::inline base {
namespace {

std::uint32_t base64_value(char digit) {
  if (is_ascii_upper(digit)) return digit - 'A';
  if (is_ascii_lower(digit)) return digit - 'a' + 26;
  if (is_ascii_digit(digit)) return digit - '0' + 52;
  return digit == '+' ? 62 : 63;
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
