#pragma once

#include <array>
#include <string>
#include <string_view>

namespace turnout::data {

// Removes white space from both ends, including the no-break and zero-width kinds that pasting leaves.
inline std::string_view trim_spaces(std::string_view text) {
  constexpr std::array<std::string_view, 11> kSpaces = {" ",      "\t",     "\r",     "\n",     "\v",    "\f",
                                                        "\u00A0", "\u202F", "\u200B", "\u3000", "\uFEFF"};
  for (std::size_t before = std::string_view::npos; text.size() != before;) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

// Makes CRLF and CR into LF.
inline std::string with_line_feeds(std::string_view text) {
  std::string fed;
  fed.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") fed += text[i] == '\r' ? '\n' : text[i];
  }
  return fed;
}

}  // namespace turnout::data
