#include "serving/screen/tf_idf.h"

#include <algorithm>
#include <cmath>

#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::serving::screen {
namespace {

// Each once, in order. A word has a space on either side.
std::vector<std::uint32_t> runs_of(std::string_view text) {
  std::vector<std::uint32_t> runs;
  std::uint32_t run = ' ';
  for (const char c : ascii_lowercase(text) + ' ') {
    const bool is_in_word = !is_ascii(c) || is_ascii_letter(c) || is_ascii_digit(c);
    if (!is_in_word && run == ' ') continue;
    run = run << 8U | static_cast<unsigned char>(is_in_word ? c : ' ');
    if (run >> 24U != 0 || !is_in_word) runs.push_back(run);
    if (!is_in_word) run = ' ';
  }
  std::ranges::sort(runs);
  runs.erase(std::ranges::unique(runs).begin(), runs.end());
  return runs;
}

}  // namespace

void TfIdf::count(std::string_view text) {
  ++texts_;
  for (const std::uint32_t run : runs_of(text)) ++texts_with_[run];
}

TfIdf::Terms TfIdf::terms_of(std::string_view text) const {
  Terms terms;
  float squares = 0;
  for (const std::uint32_t run : runs_of(text)) {
    const auto found = texts_with_.find(run);
    const std::uint32_t count = found == texts_with_.end() ? 0 : found->second;
    const float weight = 1 + std::log(static_cast<float>(1 + texts_) / static_cast<float>(1 + count));
    terms.emplace_back(run, weight);
    squares += weight * weight;
  }
  for (auto& [run, weight] : terms) weight /= std::sqrt(squares);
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
