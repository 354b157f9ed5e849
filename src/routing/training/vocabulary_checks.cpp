#include "routing/training/vocabulary_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/utf8.h"
#include "routing/heads/head.h"
#include "routing/text/recipe.h"
#include "routing/text/splitting.h"

namespace turnout::routing {
namespace {

// Runs of letters, cut also where a capital follows a small letter.
std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for_each_word(text, is_letter_byte, [&](std::string_view run) {
    std::size_t begin = 0;
    for (std::size_t at = 1; at < run.size(); ++at) {
      if (!is_ascii_upper(run[at]) || !is_ascii_lower(run[at - 1])) continue;
      words.push_back(run.substr(begin, at - begin));
      begin = at;
    }
    words.push_back(run.substr(begin));
  });
  return words;
}

// An English vocabulary has few whole words of any other language.
bool knows_only_english(const inference::Tokenizer& tokenizer) {
  constexpr std::array kCommonWords{"nicht", "porque", "aussi", "perché", "tidak", "очень", "også", "için"};
  const auto known = std::count_if(kCommonWords.begin(), kCommonWords.end(),
                                   [&](const char* word) { return tokens_in_word(tokenizer, word) == 1; });
  return known < std::ssize(kCommonWords) / 2;
}

}  // namespace

std::optional<std::string> name_as_words(std::string_view name, const inference::Tokenizer& tokenizer,
                                         const Lexicon& lexicon) {
  constexpr std::size_t kShortestWord = 3;
  constexpr std::size_t kLettersPerToken = 5;
  if (name.empty() || name.find_last_of("0123456789") == name.size() - 1) return std::nullopt;
  std::string text;
  std::size_t real = 0;
  std::size_t coined = 0;
  for (const std::string_view piece : words_of(name)) {
    const std::string word = ascii_lowercase(piece);
    text += (text.empty() ? "" : " ") + word;
    if (word.size() < kShortestWord) continue;
    const std::size_t tokens = tokens_in_word(tokenizer, word);
    ++(tokens > 0 && (lexicon.count(word) > 0 || tokens <= 1 + word.size() / kLettersPerToken) ? real
                                                                                               : coined);
  }
  return real > 0 && real >= coined ? std::optional(text) : std::nullopt;
}

std::optional<std::string> bare_names_advice(const TrainingSet& set) {
  std::vector<bool> is_bare(set.routes.size(), true);
  for (const TrainingSet::Row& row : set.rows) {
    if (row.route != kNoRoute && row.origin != Origin::kName) is_bare[row.route] = false;
  }
  const auto first = std::find(is_bare.begin(), is_bare.end(), true);
  if (first == is_bare.end()) return std::nullopt;
  const auto others = std::count(first + 1, is_bare.end(), true);
  return fmt::format("'{}' {} known by name alone; a description or a few examples will help",
                     excerpt(set.routes[first - is_bare.begin()]),
                     others == 0 ? "is" : fmt::format("and {} more are", others));
}

std::optional<std::string> model_advice(const TrainingSet& set, const inference::Model& model) {
  constexpr std::size_t kRowsRead = 1000;
  constexpr std::size_t kBytesRead = 1000;
  // English requests have under a tenth of their letters in split words, and almost no symbols.
  constexpr double kForeignShare = 0.4;
  constexpr double kSymbolShare = 0.03;
  if (model.shape.decoder) return std::nullopt;

  double bytes = 1;
  double symbols = 0;
  double letters = 1;
  double split_letters = 0;
  for (std::size_t row = 0; row < std::min(set.rows.size(), kRowsRead); ++row) {
    const std::string_view text = utf8_prefix(text_of(set.rows[row].example->request), kBytesRead);
    bytes += static_cast<double>(text.size());
    symbols += static_cast<double>(std::count_if(text.begin(), text.end(), [](char c) {
      return std::string_view("{}[]()<>=;\\^_$+*").find(c) != std::string_view::npos;
    }));
    for (const std::string_view word : words_of(text)) {
      letters += static_cast<double>(word.size());
      const bool is_ascii = std::all_of(word.begin(), word.end(), is_ascii_letter);
      if (!is_ascii || tokens_in_word(model.tokenizer, word) > 1)
        split_letters += static_cast<double>(word.size());
    }
  }
  if (symbols > kSymbolShare * bytes) {
    return "the examples look like code or mathematics, which a decoder reads better; try --model "
           "HuggingFaceTB/SmolLM2-135M-Instruct";
  }
  if (split_letters > kForeignShare * letters && knows_only_english(model.tokenizer)) {
    return fmt::format(
        "{:.0f}% of the examples' text is not in the model's English vocabulary; try --model multilingual",
        100 * split_letters / letters);
  }
  return std::nullopt;
}

}  // namespace turnout::routing
