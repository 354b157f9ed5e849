#include "serving/screen/languages.h"

#include <algorithm>

#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::serving::screen {
namespace {

using routing::is_latin;
using routing::is_letter;
using routing::LanguageGuess;

// In these scripts one character is a syllable or a word.
bool is_dense(char32_t code) {
  return (code >= 0x2E80 && code < 0xD7B0) || (code >= 0x20000 && code < 0x40000);
}

}  // namespace

// Words of one kind of script, with only spaces and numbers between them.
struct Languages::Phrase {
  std::vector<Span> words{};
  bool is_latin = true;
  std::size_t letters = 0;  // lone ones, as in formulas, do not count; a dense one counts as two

  Span span() const { return {words.front().begin, words.back().end}; }
};

Languages::Languages(const std::vector<std::string>& codes, std::string_view model,
                     inference::Tokenizer tokenizer)
    : known_(codes.empty() ? routing::LanguageSet::of_model(model) : routing::LanguageSet(codes)),
      tokenizer_(std::move(tokenizer)) {}

bool Languages::reads(std::string_view text, bool expects_english, bool if_unknown) const {
  const LanguageGuess guess = expects_english ? LanguageGuess::kExpectsEnglish : LanguageGuess::kBestEffort;
  return known_.has_language_of(text, guess).value_or(if_unknown);
}

Languages::Lacking Languages::lacking_in(std::string_view text, const Phrase& phrase) const {
  Lacking lacking;
  for (const Span& span : phrase.words) {
    const std::string_view word = span.in(text);
    if (tokenizer_.encode(std::string(" ").append(word), 2).size() < 2) continue;
    ++lacking.words;
    lacking.are_names = lacking.are_names && is_ascii_upper(word[0]);
  }
  return lacking;
}

// The detector alone takes many short English phrases for something else, and a document has thousands. So
// it is believed only of one with words that the model's vocabulary lacks.
bool Languages::is_foreign_phrase(std::string_view text, const Phrase& phrase) const {
  constexpr std::size_t kMinLetters = 4;
  constexpr std::size_t kMinWords = 4;
  constexpr std::size_t kWordsOfSentence = 7;
  if (phrase.letters < kMinLetters) return false;
  const std::string_view words = phrase.span().in(text);
  if (!phrase.is_latin) return !reads(words, false, false);
  if (phrase.words.size() < kMinWords) return false;
  const Lacking lacking = lacking_in(text, phrase);
  if (lacking.words < 2 || lacking.are_names || lacking.words * 3 < phrase.words.size()) return false;
  return !reads(words, phrase.words.size() < kWordsOfSentence && std::ranges::all_of(words, is_ascii), true);
}

bool Languages::is_foreign_message(std::string_view text, const Phrase& all) const {
  const bool has_markup = text.find_first_of("{}[]=_`") != text.npos || text.find("</") != text.npos;
  if (all.words.size() < 3 || has_markup) return false;
  const Lacking lacking = lacking_in(text, all);
  return lacking.words > 0 && !reads(text, false, lacking.words < 2);
}

std::vector<Span> Languages::foreign_in(std::string_view text, bool is_short_message) const {
  std::vector<Span> foreign;
  Phrase phrase;
  Phrase all;
  const auto end_phrase = [&] {
    if (is_foreign_phrase(text, phrase)) foreign.push_back(phrase.span());
    if (is_short_message) all.words.insert(all.words.end(), phrase.words.begin(), phrase.words.end());
    phrase = {};
  };
  for (std::size_t at = 0; at < text.size();) {
    // A token is all up to the next space or mark of punctuation. One with a digit, an underscore or a
    // capital inside is code, and no word.
    Span token{at, at};
    std::size_t letters = 0;
    std::size_t other_script = 0;
    bool is_code = false;
    char32_t code = 0;
    while (at < text.size() && inference::is_word_character(code = inference::next_character(text, at))) {
      const bool follows_small = token.size() > 0 && is_ascii_lower(text[token.end - 1]);
      is_code = is_code || !is_letter(code) || (follows_small && code >= 'A' && code <= 'Z');
      letters += is_letter(code) ? 1 : 0;
      if (is_letter(code) && !is_latin(code)) other_script += is_dense(code) ? 2 : 1;
      token.end = at;
    }
    if (other_script > 1 || (letters > 0 && !is_code)) {
      const bool is_latin_word = other_script < (phrase.is_latin ? 2 : 1);
      if (phrase.is_latin != is_latin_word) end_phrase();
      phrase.is_latin = is_latin_word;
      phrase.words.push_back(token);
      phrase.letters += phrase.is_latin ? letters : other_script;
    } else if (letters > 0) {
      end_phrase();
    }
    const bool is_in_prose = code == ' ' || code == '\'' || code == U'’';
    if (phrase.is_latin ? !is_in_prose : code == '\n') end_phrase();
  }
  end_phrase();
  if (foreign.empty() && is_foreign_message(text, all)) foreign.push_back(all.span());
  return foreign;
}

}  // namespace turnout::serving::screen
