#include "serving/store/unescaping.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <optional>
#include "base/escapes.h"

namespace turnout::serving {
namespace {

// Each of these takes its escape off the start of `text`, or leaves that as it is.
std::optional<std::uint32_t> take_hex(std::string_view& text, std::string_view mark, std::size_t digits) {
  const std::optional<std::uint32_t> value = hex_escape(text, mark, digits);
  if (value) text.remove_prefix(mark.size() + digits);
  return value;
}

bool take_backslashes(std::string_view& text) {
  const std::size_t count = std::min(text.find_first_not_of('\\'), text.size());
  text.remove_prefix(count);
  return count > 0;
}

// After its backslashes.
std::string take_code_point(std::string_view& text) {
  std::uint32_t code = take_hex(text, "u", 4).value_or(0);
  if (std::string_view rest = text; code >> 10 == 0xD800 >> 10 && take_backslashes(rest)) {
    if (const std::uint32_t low = take_hex(rest, "u", 4).value_or(0); low >> 10 == 0xDC00 >> 10) {
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
      text = rest;
    }
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t size =
      code == 0 ? 0 : utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

}  // namespace

std::string unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    if (const std::optional<std::uint32_t> byte = take_hex(text, "%", 2)) {
      plain += static_cast<char>(*byte);
    } else if (!take_backslashes(text)) {
      plain += text[0];
      text.remove_prefix(1);
    } else if (text.substr(0, 1).find_first_of("bfnrt") == 0) {
      plain += ' ';
      text.remove_prefix(1);
    } else if (!text.starts_with('"') && !text.starts_with('/')) {
      const std::string character = take_code_point(text);
      plain += character.empty() ? "\\" : character;
    }
  }
  return plain;
}

}  // namespace turnout::serving
