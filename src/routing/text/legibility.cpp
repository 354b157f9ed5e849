#include "routing/text/legibility.h"

#include <algorithm>
#include <vector>

#include "base/utf8.h"
#include "inference/tokenizer/scripts.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::routing {
namespace {

// So much of an example shows what it is written in.
constexpr std::size_t kBytesOfExample = 1000;

enum class CharacterKind {
  kSpace,
  kPunctuation,
  kSymbol,    // an emoji or the like that the vocabulary has
  kModifier,  // an accent or a joiner, which shares the fate of the character before it
  kLetter,    // or a digit
  kSyllable,
  kSpelledLetter,  // the vocabulary has it, but no words in its script
  kUnknownLetter,
  kUnknownSymbol,
};

struct Character {
  std::string_view bytes;
  CharacterKind kind;

  bool is_foreign() const {
    return kind == CharacterKind::kSpelledLetter || kind == CharacterKind::kUnknownLetter;
  }
};

CharacterKind kind_of_ascii(char c) {
  if (is_ascii_alphanumeric(c)) return CharacterKind::kLetter;
  return c <= ' ' ? CharacterKind::kSpace : CharacterKind::kPunctuation;
}

CharacterKind kind_of(const inference::Tokenizer& tokenizer, char32_t code, std::string_view bytes) {
  using enum CharacterKind;
  if (code < 0x80) return kind_of_ascii(bytes[0]);
  if (inference::is_whitespace(code)) return kSpace;
  // The marks of Greek up to those of Balinese are mostly vowels, and count as letters.
  const bool is_accent = inference::is_nonspacing_mark(code) && (code < 0x0370 || code >= 0x1DC0);
  if (is_accent || inference::is_invisible(code)) return kModifier;
  const bool is_letter = inference::is_word_character(code);
  if (is_letter && tokenizer.has_words_like(code)) return inference::is_syllable(code) ? kSyllable : kLetter;
  if (std::ranges::count(tokenizer.encode(bytes), tokenizer.unknown()) > 0)
    return is_letter ? kUnknownLetter : kUnknownSymbol;
  if (is_letter) return kSpelledLetter;
  return inference::is_punctuation(code) ? kPunctuation : kSymbol;
}

std::vector<Character> characters_of(const inference::Tokenizer& tokenizer, std::string_view text) {
  std::vector<Character> characters;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t start = at;
    const char32_t code = inference::next_character(text, at);
    const std::string_view bytes = text.substr(start, at - start);
    const CharacterKind kind = kind_of(tokenizer, code, bytes);
    if (kind == CharacterKind::kModifier && !characters.empty()) {
      characters.back().bytes = {characters.back().bytes.begin(), bytes.end()};
    } else {
      characters.push_back({bytes, kind});
    }
  }
  return characters;
}

class CharacterTally {
 public:
  explicit CharacterTally(Legibility needed) : needed_(needed) {}

  void add(CharacterKind kind, char first_byte) {
    using enum CharacterKind;
    const bool is_read = kind == kLetter || kind == kSyllable ||
                         (kind == kSpelledLetter && needed_ == Legibility::kCharacters);
    if (is_read) {
      ++letters_;
      const std::size_t before = std::exchange(in_word_, in_word_ + (kind == kSyllable ? 2 : 1));
      words_ += before < 2 && in_word_ >= 2 ? 1 : 0;
    } else if (kind == kPunctuation) {
      has_punctuation_ = true;
      has_operator_ =
          has_operator_ || std::string_view("+-*/^=<>").find(first_byte) != std::string_view::npos;
    } else {
      in_word_ = 0;
      unread_letters_ += kind == kSpelledLetter || kind == kUnknownLetter ? 1 : 0;
    }
  }

  // A few words can make a request of any amount of foreign text: "translate this letter".
  bool has_sentence() const { return words_ >= 3; }

  bool is_enough() const {
    if (has_sentence()) return true;
    if (unread_letters_ > letters_) return false;
    if (needed_ == Legibility::kCharacters) return letters_ > 0 || has_punctuation_;
    return words_ > 0 || (letters_ > 1 && has_operator_);  // "2 + 2" has no word
  }

 private:
  Legibility needed_;
  std::size_t letters_ = 0;
  std::size_t unread_letters_ = 0;
  std::size_t words_ = 0;  // stretches between spaces that have two letters or digits
  std::size_t in_word_ = 0;
  bool has_punctuation_ = false;
  bool has_operator_ = false;
};

}  // namespace

LegiblePart legible_part(const inference::Tokenizer& tokenizer, std::string_view text, Legibility needed) {
  using enum CharacterKind;
  if (needed == Legibility::kAny) return {};
  CharacterTally tally(needed);
  if (std::ranges::all_of(text, is_ascii)) {
    for (std::size_t at = 0; at < text.size() && !tally.has_sentence(); ++at)
      tally.add(kind_of_ascii(text[at]), text[at]);
    return {std::nullopt, tally.is_enough(), tally.has_sentence()};
  }

  const std::string valid = repair_utf8(text);
  const std::vector<Character> characters = characters_of(tokenizer, valid);
  std::string rest;
  for (std::size_t i = 0; i < characters.size(); ++i) {
    const auto& [bytes, kind] = characters[i];
    tally.add(kind, bytes[0]);
    // One letter by itself is a symbol that English text uses too, as in "the value of π".
    const bool is_in_word = (i > 0 && characters[i - 1].is_foreign()) ||
                            (i + 1 < characters.size() && characters[i + 1].is_foreign());
    const bool is_lost = kind == kUnknownLetter || kind == kUnknownSymbol ||
                         (kind == kSpelledLetter && needed == Legibility::kWords && is_in_word);
    if (!is_lost) {
      rest += bytes;
    } else if (!rest.ends_with(' ')) {
      rest += ' ';
    }
  }
  return {rest == valid ? std::nullopt : std::optional(std::move(rest)), tally.is_enough(),
          tally.has_sentence()};
}

bool is_opaque(const inference::Tokenizer& tokenizer, std::string_view text, Legibility needed) {
  const LegiblePart part = legible_part(tokenizer, utf8_prefix(text, kBytesOfExample), needed);
  return part.rest && !part.has_sentence;
}

void LegibilitySurvey::add(std::string_view text, std::size_t route) {
  text = utf8_prefix(text, kBytesOfExample);
  ++examples_;
  if (legible_part(tokenizer_, text, Legibility::kWords).is_enough ||
      !legible_part(tokenizer_, text, Legibility::kCharacters).is_enough)
    return;
  ++spelled_;
  spelled_routes_.insert(route);
}

Legibility LegibilitySurvey::result() const {
  return spelled_routes_.size() > 1 && 4 * spelled_ >= 3 * examples_ ? Legibility::kCharacters
                                                                     : Legibility::kWords;
}

}  // namespace turnout::routing
