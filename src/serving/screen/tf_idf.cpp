#include "serving/screen/tf_idf.h"

#include <algorithm>
#include <cmath>

#include "base/utf8.h"

namespace turnout::serving::screen {
namespace {

// Returns the distinct 4-grams, sorted. Each word is padded with a space on either side.
std::vector<std::uint32_t> ngrams_of(std::string_view text) {
  std::vector<std::uint32_t> ngrams;
  std::uint32_t ngram = ' ';
  for (const char c : ascii_lowercase(text) + ' ') {
    const bool is_in_word = !is_ascii(c) || is_ascii_alphanumeric(c);
    if (!is_in_word && ngram == ' ') continue;
    ngram = ngram << 8U | static_cast<unsigned char>(is_in_word ? c : ' ');
    if (ngram >> 24U != 0 || !is_in_word) ngrams.push_back(ngram);
    if (!is_in_word) ngram = ' ';
  }
  std::ranges::sort(ngrams);
  ngrams.erase(std::ranges::unique(ngrams).begin(), ngrams.end());
  return ngrams;
}

}  // namespace

void TfIdf::count(std::string_view text) {
  ++texts_;
  for (const std::uint32_t ngram : ngrams_of(text)) ++texts_with_[ngram];
}

TfIdf::Terms TfIdf::terms_of(std::string_view text) const {
  Terms terms;
  float squares = 0;
  for (const std::uint32_t ngram : ngrams_of(text)) {
    const auto found = texts_with_.find(ngram);
    const std::uint32_t count = found == texts_with_.end() ? 0 : found->second;
    const float weight = 1 + std::log(static_cast<float>(1 + texts_) / static_cast<float>(1 + count));
    terms.emplace_back(ngram, weight);
    squares += weight * weight;
  }
  for (auto& [ngram, weight] : terms) weight /= std::sqrt(squares);
  return terms;
}

float cosine(const TfIdf::Terms& a, const TfIdf::Terms& b) {
  float sum = 0;
  for (auto i = a.begin(), j = b.begin(); i != a.end() && j != b.end();) {
    if (i->first == j->first)
      sum += i++->second * j++->second;
    else
      ++(i->first < j->first ? i : j);
  }
  return sum;
}

}  // namespace turnout::serving::screen
