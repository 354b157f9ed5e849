#include "inference/tokenizer/scripts.h"

#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

// Unicode lays most scripts out in pages of this many bits, which tells them apart well enough.
constexpr int kPageBits = 7;
constexpr std::size_t kLatin = 0;
constexpr std::size_t kHangul = 0x1100 >> kPageBits;
constexpr std::size_t kHan = 0x4E00 >> kPageBits;
constexpr std::size_t kScripts = 0x20000 >> kPageBits;

// BERT's English vocabularies have up to 150 letters of any other alphabet, and 490 ideographs. Its
// multilingual one has 600 or more, and 13,000.
constexpr std::size_t kMinLetters = 300;
constexpr std::size_t kMinIdeographs = 3000;

bool is_ideograph(char32_t code) {
  return (code >= 0x3400 && code < 0xA000) || (code >= 0xF900 && code < 0xFB00) ||
         (code >= 0x20000 && code < 0x40000);
}

bool is_hangul_syllable(char32_t code) {
  return code >= 0xAC00 && code < 0xD7B0;
}

std::size_t script_of(char32_t code) {
  if (code < 0x0370 || (code >= 0x1E00 && code < 0x1F00)) return kLatin;
  if (is_ideograph(code)) return kHan;
  if (is_hangul_syllable(code) || (code >= 0x1100 && code < 0x1200)) return kHangul;
  return code >> kPageBits;
}

}  // namespace

KnownScripts::KnownScripts(std::string_view tokens) : letters_(kScripts) {
  for (std::size_t at = 0; at < tokens.size();) {
    const char32_t code = next_character(tokens, at);
    if (const std::size_t script = script_of(code); script != kLatin && script < kScripts)
      letters_[script] += is_word_character(code) ? 1 : 0;
  }
}

bool KnownScripts::has(char32_t letter) const {
  const std::size_t script = script_of(letter);
  return script == kLatin ||
         (script < kScripts && letters_[script] >= (script == kHan ? kMinIdeographs : kMinLetters));
}

bool is_syllable(char32_t code) {
  return is_ideograph(code) || is_hangul_syllable(code);
}

}  // namespace turnout::inference
