#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::inline base {

bool is_valid_utf8(std::string_view text);

// Replaces each byte that is not part of a valid sequence by U+FFFD.
std::string repair_utf8(std::string_view text);

void append_utf8(char32_t code, std::string& text);

// The longest prefix or suffix of at most `bytes` bytes that splits no character.
std::string_view utf8_prefix(std::string_view text, std::size_t bytes);
std::string_view utf8_suffix(std::string_view text, std::size_t bytes);

constexpr bool is_ascii(char c) {
  return static_cast<unsigned char>(c) < 0x80;
}

constexpr bool is_ascii_digit(char c) {
  return c >= '0' && c <= '9';
}

constexpr bool is_ascii_upper(char c) {
  return c >= 'A' && c <= 'Z';
}

constexpr bool is_ascii_lower(char c) {
  return c >= 'a' && c <= 'z';
}

constexpr bool is_ascii_letter(char c) {
  return is_ascii_lower(c) || is_ascii_upper(c);
}

constexpr bool is_ascii_alphanumeric(char c) {
  return is_ascii_letter(c) || is_ascii_digit(c);
}

std::string ascii_lowercase(std::string_view text);

// Whether the text is one or more visible ASCII characters, which can go into a header as they are.
bool is_one_ascii_word(std::string_view text);

inline constexpr std::string_view kWhiteSpace = " \t\r\n\v\f";
// What routers take for white space in a prompt. Stored routers depend on this set.
inline constexpr std::string_view kPromptSpace = " \t\r\n";

// Removes any of `spaces` from both ends.
std::string_view trim(std::string_view text, std::string_view spaces = kWhiteSpace);

// Users' text made safe for one line of a terminal: valid UTF-8, with control characters escaped.
std::string printable(std::string_view text);

// printable(), cut to about `bytes` bytes with "...".
std::string excerpt(std::string_view text, std::size_t bytes = 60);

// Columns that printable text takes in a terminal.
std::size_t display_width(std::string_view text);

// The parts between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace turnout::inline base
