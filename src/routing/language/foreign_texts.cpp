#include "routing/language/foreign_texts.h"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"
#include "routing/language/language_set.h"

namespace turnout::routing {
namespace {

struct Words {
  std::vector<std::string_view> latin;
  std::size_t latin_bytes = 0;
  std::size_t other_bytes = 0;  // of words in other scripts
};

// Leaves out lone letters, as in formulas, and names from code, which have a digit, an underscore or a
// capital inside.
Words plain_words(std::string_view text) {
  Words words;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t begin = at;
    std::size_t end = at;
    std::size_t letters = 0;
    std::size_t others = 0;
    bool is_code = false;
    while (at < text.size()) {
      const char32_t code = inference::next_character(text, at);
      if (!inference::is_word_character(code)) break;
      const bool follows_small = end > begin && is_ascii_lower(text[end - 1]);
      is_code = is_code || !is_letter(code) || (follows_small && is_ascii_upper(text[end]));
      if (is_letter(code)) ++(is_latin(code) ? letters : others);
      end = at;
    }
    if (others > 1) {
      words.other_bytes += end - begin;
    } else if (letters > 1 && !is_code) {
      words.latin.push_back(text.substr(begin, end - begin));
      words.latin_bytes += end - begin;
    }
  }
  return words;
}

}  // namespace

// In Latin letters it takes two signs: the detector names a language that the multilingual model reads, and
// the English vocabulary lacks a quarter of the words.
bool is_foreign(std::string_view text, const inference::Tokenizer& tokenizer) {
  constexpr std::size_t kBytesRead = 300;
  static const LanguageSet english = LanguageSet::of_model("small");
  static const LanguageSet multilingual = LanguageSet::of_model("multilingual");
  const std::string start = repair_utf8(utf8_prefix(text, kBytesRead));
  const Words words = plain_words(start);
  if (words.other_bytes > words.latin_bytes) return true;
  if (words.latin.size() < 2) return false;
  std::string joined;
  for (const std::string_view word : words.latin) joined.append(" ").append(word);
  if (english.has_language_of(joined, LanguageGuess::kCautious).value_or(true) ||
      !multilingual.has_language_of(joined, LanguageGuess::kCautious).value_or(false))
    return false;
  // A tokenizer that strips accents finds English words in "père" and "für".
  const auto lacking = std::ranges::count_if(words.latin, [&](std::string_view word) {
    return !std::ranges::all_of(word, is_ascii) ||
           tokenizer.encode(std::string(" ").append(word), 2).size() > 1;
  });
  return 4 * lacking >= std::ssize(words.latin);
}

bool ForeignTexts::matter() const {
  constexpr std::size_t kOneIn = 20;
  constexpr std::size_t kMinTexts = 3;
  return count > 0 && count * kOneIn >= total && (count >= kMinTexts || 2 * count >= total);
}

ForeignTexts count_foreign(std::span<const std::string_view> texts, const inference::Tokenizer& english) {
  const std::unordered_set<std::string_view> distinct(texts.begin(), texts.end());
  ForeignTexts foreign{.total = distinct.size()};
  for (const std::string_view text : distinct) foreign.count += is_foreign(text, english) ? 1 : 0;
  return foreign;
}

}  // namespace turnout::routing
