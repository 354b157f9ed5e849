#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::inline base {

bool is_valid_utf8(std::string_view text);

// Replaces each byte that is not part of a valid sequence by U+FFFD.
std::string repair_utf8(std::string_view text);

// The longest prefix or suffix of at most `bytes` bytes that splits no character.
std::string_view utf8_prefix(std::string_view text, std::size_t bytes);
std::string_view utf8_suffix(std::string_view text, std::size_t bytes);

constexpr bool is_ascii(char c) {
  return static_cast<unsigned char>(c) < 0x80;
}

constexpr bool is_ascii_digit(char c) {
  return c >= '0' && c <= '9';
}

constexpr bool is_ascii_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string ascii_lowercase(std::string_view text);

// Not empty, and fit for a header or a URL as it is.
bool is_one_ascii_word(std::string_view text);

inline constexpr std::string_view kWhiteSpace = " \t\r\n\v\f";
// What routers take for white space in a prompt. Stored ones depend on it.
inline constexpr std::string_view kPromptSpace = " \t\r\n";

// Without any of `spaces` at either end.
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
