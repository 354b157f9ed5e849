#include "inference/tokenizer/unicode.h"
#include "base/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

namespace turnout::inference {
namespace {

// While marks are sorted, the combining class is kept above a code point's bits.
constexpr int kCodeBits = 21;

bool in_categories(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<std::int32_t>(code));
  return category >= first && category <= last;
}

bool in_range(char32_t code, char32_t first, char32_t last) {
  return code >= first && code <= last;
}

void append_composed(std::u32string& codes, std::string& out) {
  decompose(codes);
  std::vector<std::int32_t> composed(codes.begin(), codes.end());
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  const auto size = utf8proc_normalize_utf32(composed.data(), std::ssize(composed), options);
  for (utf8proc_ssize_t i = 0; i < size; ++i) append_utf8(static_cast<char32_t>(composed[i]), out);
}

}  // namespace

char32_t previous_character(std::string_view text, std::size_t& at) {
  --at;
  while (is_continuation_byte(text[at])) --at;
  std::size_t start = at;
  return next_character(text, start);
}

bool is_whitespace(char32_t code) {
  if (code < 0x80) return code == ' ' || in_range(code, '\t', '\r');
  return code == 0x85 || in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_numeric(char32_t code) {
  if (code < 0x80) return in_range(code, '0', '9');
  return in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_nonspacing_mark(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN);
}

bool is_invisible(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

bool is_punctuation(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_PC, code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_word_character(char32_t code) {
  const bool joiner = in_range(code, 0x200C, 0x200D);
  const bool enclosed_letter = in_range(code, 0x24B6, 0x24E9) || in_range(code, 0x1F130, 0x1F149) ||
                               in_range(code, 0x1F150, 0x1F169) || in_range(code, 0x1F170, 0x1F189);
  return joiner || enclosed_letter || in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         in_categories(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC);
}

void append_lowercase(char32_t code, std::string& text) {
  append_utf8(static_cast<char32_t>(utf8proc_tolower(static_cast<std::int32_t>(code))), text);
  // The only letter whose lower case is two characters.
  if (code == U'İ') append_utf8(0x307, text);
}

void decompose(std::u32string& codes) {
  std::u32string parts;
  parts.reserve(codes.size());
  for (const char32_t code : codes) {
    std::array<std::int32_t, 4> buffer{};  // the longest canonical decomposition
    const auto size = utf8proc_decompose_char(static_cast<std::int32_t>(code), buffer.data(), buffer.size(),
                                              UTF8PROC_DECOMPOSE, nullptr);
    for (utf8proc_ssize_t i = 0; i < std::min(size, std::ssize(buffer)); ++i) {
      parts +=
          static_cast<char32_t>(utf8proc_get_property(buffer[i])->combining_class << kCodeBits | buffer[i]);
    }
  }
  const auto combining_class = [](char32_t part) { return part >> kCodeBits; };
  for (auto marks = parts.begin(); marks != parts.end();) {
    marks = std::find_if(marks, parts.end(), combining_class);
    const auto end = std::find_if_not(marks, parts.end(), combining_class);
    if (!std::ranges::is_sorted(marks, end, {}, combining_class)) {
      std::ranges::stable_sort(marks, end, {}, combining_class);
    }
    marks = end;
  }
  for (char32_t& part : parts) part &= (1U << kCodeBits) - 1;
  codes = std::move(parts);
}

void append_nfc(std::string_view text, std::string& out) {
  // This vowel joins nothing, but utf8proc 2.8 lets a Hangul syllable before it swallow it.
  constexpr std::string_view kJungseongOYae = "\u11A7";
  std::u32string codes;
  for (std::size_t at = 0; at < text.size();) {
    if (is_ascii(text[at]) && (at + 1 == text.size() || is_ascii(text[at + 1]))) {
      out += text[at++];
      continue;
    }
    codes.assign(1, next_character(text, at));
    while (at < text.size() && !is_ascii(text[at]) && !text.substr(at).starts_with(kJungseongOYae)) {
      codes += next_character(text, at);
    }
    append_composed(codes, out);
  }
}

}  // namespace turnout::inference
