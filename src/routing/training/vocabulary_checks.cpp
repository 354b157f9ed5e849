#include "routing/training/vocabulary_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/utf8.h"
#include "routing/heads/head.h"
#include "routing/language/foreign_texts.h"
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
bool is_english_encoder(const inference::Model& model) {
  constexpr std::array kCommonWords{"nicht", "porque", "aussi", "perché", "tidak", "очень", "også", "için"};
  const auto known = std::count_if(kCommonWords.begin(), kCommonWords.end(), [&](const char* word) {
    return tokens_in_word(model.tokenizer, word) == 1;
  });
  return !model.shape.decoder && known < std::ssize(kCommonWords) / 2;
}

std::optional<std::string> foreign_count(std::span<const std::string_view> texts, std::string_view noun,
                                         const inference::Tokenizer& english) {
  const ForeignTexts foreign = count_foreign(texts, english);
  if (!foreign.matter()) return std::nullopt;
  if (foreign.count == foreign.total) return fmt::format("the {} are not in English", noun);
  return fmt::format("at least {} of the {} {} are not in English", foreign.count, foreign.total, noun);
}

// English requests have almost no symbols.
bool looks_like_code(const TrainingSet& set) {
  constexpr std::size_t kRowsRead = 1000;
  constexpr std::size_t kBytesRead = 1000;
  constexpr double kSymbolShare = 0.03;
  double bytes = 1;
  double symbols = 0;
  for (std::size_t row = 0; row < std::min(set.rows.size(), kRowsRead); ++row) {
    const std::string_view text = utf8_prefix(text_of(set.rows[row].example->request), kBytesRead);
    bytes += static_cast<double>(text.size());
    symbols += static_cast<double>(std::count_if(text.begin(), text.end(), [](char c) {
      return std::string_view("{}[]()<>=;\\^_$+*").find(c) != std::string_view::npos;
    }));
  }
  return symbols > kSymbolShare * bytes;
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

std::optional<std::string> foreign_rows(const TrainingSet& set, const TrainOptions& options,
                                        const inference::Tokenizer& english) {
  std::vector<std::string_view> texts;
  for (const TrainingSet::Row& row : set.rows) {
    if (row.route != kNoRoute && row.origin != Origin::kName) texts.push_back(text_of(row.example->request));
  }
  if (auto sentence = foreign_count(texts, "examples", english)) return sentence;
  if (auto sentence = foreign_count(routed_texts(options.validation), "validation examples", english))
    return sentence;
  texts.clear();
  for (const Request& request : options.traffic) texts.push_back(text_of(request));
  // Any log has some foreign requests, and they may belong to no route.
  const ForeignTexts foreign = count_foreign(texts, english);
  return foreign.count > foreign.total / 5 ? foreign_count(texts, "requests", english) : std::nullopt;
}

std::optional<std::string> model_advice(const TrainingSet& set, const TrainOptions& options,
                                        const inference::Model& model) {
  if (is_english_encoder(model)) {
    if (const auto foreign = foreign_rows(set, options, model.tokenizer))
      return *foreign + ", which is all that this model reads; try --model multilingual";
  }
  if (model.shape.decoder || !looks_like_code(set)) return std::nullopt;
  return "the examples look like code or mathematics, which a decoder reads better; try --model "
         "HuggingFaceTB/SmolLM2-135M-Instruct";
}

bool StrayLanguage::operator()(std::string_view text) {
  constexpr std::size_t kRowsRead = 200;
  if (is_english_router_ == false || !is_foreign(text, model_.tokenizer)) return false;
  if (!is_english_router_) {
    // The rows were shuffled in training. Learned ones were no part of the user's choice of a model.
    std::size_t rows = 0;
    std::size_t foreign = 0;
    for (std::size_t row = 0; examples_.has_texts() && row < std::min(examples_.size(), kRowsRead); ++row) {
      if (examples_.identity(row).history.learned) continue;
      ++rows;
      foreign += is_foreign(text_of(examples_.request(row)), model_.tokenizer) ? 1 : 0;
    }
    is_english_router_ = is_english_encoder(model_) && rows > 0 && !ForeignTexts{foreign, rows}.matter();
  }
  return *is_english_router_;
}

std::vector<std::string_view> routed_texts(std::span<const Example> examples) {
  std::vector<std::string_view> texts;
  for (const Example& example : examples) {
    if (example.route) texts.push_back(text_of(example.request));
  }
  return texts;
}

std::optional<std::string> language_advice(std::span<const std::string_view> texts, std::string_view noun,
                                           const inference::Model& model) {
  const auto foreign = is_english_encoder(model) ? foreign_count(texts, noun, model.tokenizer) : std::nullopt;
  if (!foreign) return std::nullopt;
  return *foreign + ", which is all that this router's model reads; train it again with --model multilingual";
}

}  // namespace turnout::routing
