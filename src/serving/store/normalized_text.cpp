#include "serving/store/normalized_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include "base/utf8.h"

namespace turnout::serving {
namespace {

constexpr char32_t kZeroWidthSpace = 0x200B;
constexpr char32_t kDotAbove = 0x307;

const utf8proc_property_t& property_of(char32_t code) {
  return *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
}

bool is_between(int value, int first, int last) {
  return value >= first && value <= last;
}

// The vowels and last consonants of Hangul belong to the letter before them, as marks do.
bool is_mark(char32_t code) {
  return is_between(property_of(code).category, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) ||
         (code >= 0x1160 && code <= 0x11FF);
}

// Korean has spaces, but joins particles to a name.
bool is_written_without_spaces(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 9> kBlocks{{
      {0x0E00, 0x109F},    // Thai, Lao, Tibetan and Myanmar
      {0x1100, 0x11FF},    // Hangul, decomposed
      {0x1780, 0x17FF},    // Khmer
      {0x1950, 0x1AAF},    // the Tai scripts
      {0x1B00, 0x1B7F},    // Balinese
      {0x2E80, 0xA4CF},    // Han, kana, Bopomofo and Yi
      {0xA980, 0xAADF},    // Javanese, and more of Myanmar and Tai
      {0xF900, 0xFAFF},    // Han
      {0x20000, 0x3FFFF},  // Han
  }};
  return std::ranges::any_of(
      kBlocks, [code](const auto& block) { return code >= block.first && code <= block.second; });
}

// What keyboards and word processors put for one another. Turkish pairs its two letters i differently by
// case.
char32_t plain_form(char32_t code) {
  if (code == U'‘' || code == U'’' || code == U'ʼ') return '\'';
  if (code == U'“' || code == U'”') return '"';
  if (code == U'ı') return 'i';
  return property_of(code).category == UTF8PROC_CATEGORY_PD ? '-' : code;
}

}  // namespace

// One character at a time, since utf8proc_map() takes quadratic time on a run of marks.
void NormalizedText::append(std::string_view text) {
  constexpr auto kOptions = UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  std::array<utf8proc_int32_t, 32> parts{};  // the longest decomposition has 18
  while (!text.empty()) {
    if (static_cast<unsigned char>(text[0]) < 0x80) {
      add_ascii(text[0]);
      text.remove_prefix(1);
      continue;
    }
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t bytes =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    text.remove_prefix(std::max<utf8proc_ssize_t>(bytes, 1));
    if (bytes < 0) code = 0xFFFD;
    if (code == kZeroWidthSpace) code = ' ';
    const utf8proc_ssize_t count = utf8proc_decompose_char(code, parts.data(), std::ssize(parts),
                                                           static_cast<utf8proc_option_t>(kOptions),
                                                           nullptr);  // NOLINT(*EnumCastOutOfRange)
    for (utf8proc_ssize_t i = 0; i < std::min(count, std::ssize(parts)); ++i)
      add(plain_form(static_cast<char32_t>(parts.at(i))));
  }
  add_ascii(' ');
}

// Most of a log is ASCII, which needs no tables.
void NormalizedText::add_ascii(char c) {
  if (!marks_.empty()) put_marks();
  if (is_ascii_upper(c)) c = static_cast<char>(c - 'A' + 'a');
  const bool joins = is_ascii_lower(c) || is_ascii_digit(c);
  // File names and identifiers have an underscore for a space.
  if (c > ' ' && c != '_' && c != '\x7f') {
    starts_ += static_cast<char>(!(joins && is_in_word_));
    bytes_ += c;
  }
  is_in_word_ = joins;
  last_ = static_cast<char32_t>(c);
}

void NormalizedText::add(char32_t code) {
  if (code == kDotAbove && last_ == 'i') return;
  if (property_of(code).combining_class != 0) return marks_.push_back(code);
  if (!marks_.empty()) put_marks();
  if (is_mark(code)) return put(code, false);

  const int category = property_of(code).category;
  const bool joins = (is_between(category, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
                      is_between(category, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO)) &&
                     !is_written_without_spaces(code);
  if (!is_between(category, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CC)) put(code, !(joins && is_in_word_));
  is_in_word_ = joins;
  last_ = code;
}

void NormalizedText::put(char32_t code, bool starts) {
  starts_ += static_cast<char>(starts || bytes_.empty());
  append_utf8(code, bytes_);
  starts_.resize(bytes_.size());
}

void NormalizedText::put_marks() {
  std::ranges::stable_sort(marks_, {}, [](char32_t mark) { return property_of(mark).combining_class; });
  for (const char32_t mark : marks_) put(mark, false);
  marks_.clear();
}

}  // namespace turnout::serving
