// Every text given to these functions must be valid UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace turnout::inference {

inline bool is_continuation_byte(char byte) {
  return (static_cast<std::uint8_t>(byte) & 0xC0) == 0x80;
}

inline std::size_t character_bytes(char first_byte) {
  const auto byte = static_cast<std::uint8_t>(first_byte);
  return byte < 0x80 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

// The character that starts at `at`, which moves past it.
inline char32_t next_character(std::string_view text, std::size_t& at) {
  const std::size_t bytes = character_bytes(text[at]);
  char32_t code = static_cast<std::uint8_t>(text[at++]);
  if (bytes == 1) return code;
  code &= 0x7FU >> bytes;
  for (std::size_t i = 1; i < bytes; ++i) code = code << 6 | (static_cast<std::uint8_t>(text[at++]) & 0x3FU);
  return code;
}

// The character that ends at `at`, which moves to its start.
char32_t previous_character(std::string_view text, std::size_t& at);

bool is_whitespace(char32_t code);
bool is_numeric(char32_t code);
bool is_nonspacing_mark(char32_t code);
// Control, format and private-use characters.
bool is_invisible(char32_t code);
// As BERT has it: Unicode's punctuation, and ASCII's symbols too.
bool is_punctuation(char32_t code);
// A regular expression's \w, as Unicode's report 18 defines it.
bool is_word_character(char32_t code);

void append_lowercase(char32_t code, std::string& text);

// NFD, in time n log n: utf8proc's own takes n squared on a run of combining marks.
void decompose(std::u32string& codes);
void append_nfc(std::string_view text, std::string& out);

}  // namespace turnout::inference
