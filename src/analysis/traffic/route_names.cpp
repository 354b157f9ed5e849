#include "analysis/traffic/route_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "base/utf8.h"
#include "routing/text/splitting.h"

namespace turnout::analysis {
namespace {

constexpr std::size_t kReadBytes = 1000;
constexpr std::size_t kLongestWord = 30;
constexpr std::size_t kListedWords = 5;

// Stop words are listed, since a small sample of traffic cannot show that they say nothing.
constexpr std::string_view kStopWords =
    " about am an and any are as at be been but by can could did do does don for from get give going had has "
    "have"
    " help how if in is it its just know let like ll many me much my need no not now of on or our out please"
    " should so some tell than that the their them there they this to up us ve want was we were what whats "
    "when"
    " where which who why will with would you your ";

// Returns the words in their order, each once. Whatever is not ASCII counts as a letter, but for the General
// Punctuation block.
std::vector<std::string> words_of(std::string_view text) {
  std::string lower = ascii_lowercase(repair_utf8(utf8_prefix(text, kReadBytes)));
  for (std::size_t at = 0; (at = lower.find("\xE2\x80", at)) != std::string::npos;) lower.replace(at, 3, " ");
  std::vector<std::string> words;
  routing::for_each_word(lower, routing::is_letter_byte, [&](std::string_view word) {
    if (word.size() < 2 || word.size() > kLongestWord || std::ranges::count(words, word) > 0) return;
    if (kStopWords.find(fmt::format(" {} ", word)) == std::string_view::npos) words.emplace_back(word);
  });
  return words;
}

struct Word {
  std::string text{};
  double texts = 0;
  double places = 0;  // the sum of its positions in them
  double weight = 0;
};

// Weighs a word by its share of the proposal's texts, times the log of how much commoner it is there than
// elsewhere.
std::vector<Word> keywords_of(const ProposedRoute& proposal,
                              const std::unordered_map<std::string, double>& counts, std::size_t background) {
  std::map<std::string, Word> found;
  for (const std::string& text : proposal.texts) {
    double place = 0;
    for (const std::string& spelling : words_of(text)) {
      Word& word = found.try_emplace(spelling, Word{spelling}).first->second;
      ++word.texts;
      word.places += place++;
    }
  }
  std::vector<Word> words;
  for (auto& [spelling, word] : found) {
    const auto known = counts.find(spelling);
    const double elsewhere = std::max(known == counts.end() ? 0 : known->second - word.texts, 0.);
    const double share = word.texts / static_cast<double>(proposal.texts.size());
    word.weight = share * std::log(share * static_cast<double>(background + 1) / (elsewhere + 1));
    if (word.weight > 0) words.push_back(std::move(word));
  }
  std::ranges::stable_sort(words, std::greater(), &Word::weight);
  words.resize(std::min(words.size(), kListedWords));
  return words;
}

// The best word, and the second if it is not far behind, in the order in which people write them.
std::string name_from(std::span<const Word> words) {
  if (words.empty()) return "new_route";
  if (words.size() == 1 || words[1].weight < words[0].weight / 3) return words[0].text;
  const bool in_order = words[0].places / words[0].texts <= words[1].places / words[1].texts;
  return words[in_order ? 0 : 1].text + '_' + words[in_order ? 1 : 0].text;
}

}  // namespace

void name_proposals(std::span<ProposedRoute> proposals, std::span<const std::string_view> background,
                    std::span<const std::string> taken) {
  std::unordered_map<std::string, double> counts;
  for (const std::string_view text : background) {
    for (const std::string& word : words_of(text)) ++counts[word];
  }
  std::set<std::string> names = {"oos", "nlu_fallback"};  // as labels, these mean no route
  for (const std::string& name : taken) names.insert(ascii_lowercase(name));
  for (ProposedRoute& proposal : proposals) {
    const std::vector<Word> words = keywords_of(proposal, counts, background.size());
    for (const Word& word : words) proposal.words.push_back(word.text);
    const std::string stem = name_from(words);
    proposal.name = stem;
    for (int number = 2; !names.insert(proposal.name).second; ++number) {
      proposal.name = fmt::format("{}_{}", stem, number);
    }
  }
}

}  // namespace turnout::analysis
