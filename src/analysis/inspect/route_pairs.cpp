#include "analysis/inspect/route_pairs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "routing/text/splitting.h"

namespace turnout::analysis {
namespace {

// These bound the work for a pair of routes.
constexpr std::size_t kMaxWordings = 500;
constexpr std::size_t kMaxWordingBytes = 1000;
// From here on a term keeps to one route more than is usual by chance.
constexpr double kMinChiSquare = 3;

// The words of a text, and its pairs of adjacent words, which tell "from bank to wallet" from its reverse.
std::set<std::string> terms_in(std::string_view text) {
  const std::string lower = ascii_lowercase(repair_utf8(utf8_prefix(text, kMaxWordingBytes)));
  const auto is_in_word = [](char c) { return routing::is_letter_byte(c) || is_ascii_digit(c) || c == '\''; };
  std::set<std::string> terms;
  std::string_view previous;
  routing::for_each_word(lower, is_in_word, [&](std::string_view word) {
    terms.emplace(word);
    if (!previous.empty()) terms.insert(fmt::format("{} {}", previous, word));
    previous = word;
  });
  return terms;
}

bool is_one_word(std::string_view term) {
  return term.find(' ') == std::string_view::npos;
}

// Which examples of two routes have which terms. A route is a side, 0 or 1.
class TermTable {
 public:
  TermTable(std::span<const std::string> first, std::span<const std::string> second) {
    for (const std::size_t side : {0, 1}) {
      const std::span<const std::string> wordings = side == 0 ? first : second;
      for (const std::string& wording : wordings.first(std::min(wordings.size(), kMaxWordings))) {
        for (const std::string& term : terms_in(wording)) rows_with_[term].push_back(sides_.size());
        sides_.push_back(side);
        ++sizes_.at(side);
      }
    }
  }

  std::vector<std::string> telling_words(std::size_t side) const {
    constexpr double kMinRatio = 4;
    constexpr std::size_t kListedWords = 3;
    std::multimap<double, std::string, std::greater<>> ranked;
    for (const auto& [term, rows] : rows_with_) {
      const double skew = chi_square(rows, sides_);
      const bool is_its_own = share_with(rows, side) >= kMinRatio * share_with(rows, 1 - side);
      if (is_one_word(term) && rows.size() > 1 && is_its_own && skew >= kMinChiSquare)
        ranked.emplace(skew, term);
    }
    std::vector<std::string> words;
    for (const auto& [skew, word] : ranked) {
      if (words.size() < kListedWords) words.push_back(word);
    }
    return words;
  }

  // The share of the words in one side's examples that the other side uses too.
  double shared_words(std::size_t side) const {
    double shared = 0;
    double all = 0;
    for (const auto& [term, rows] : rows_with_) {
      if (!is_one_word(term)) continue;
      all += share_with(rows, side);
      if (share_with(rows, 1 - side) > 0) shared += share_with(rows, side);
    }
    return all > 0 ? shared / all : 0;
  }

  // How much commoner a term is in one side's examples than in the other's.
  double lead_of(const std::string& term, std::size_t side) const {
    const auto found = rows_with_.find(term);
    return found == rows_with_.end() ? 0
                                     : share_with(found->second, side) - share_with(found->second, 1 - side);
  }

  // A permutation test: by how many deviations the terms keep to one side more than they do when the examples
  // are dealt at random.
  double deviations_from_chance() const {
    constexpr int kDeals = 100;
    std::mt19937 random(kDeals);
    std::vector<std::size_t> dealt = sides_;
    double sum = 0;
    double squares = 0;
    for (int deal = 0; deal < kDeals; ++deal) {
      // std::shuffle differs among standard libraries.
      for (std::size_t i = dealt.size(); i > 1; --i) std::swap(dealt[i - 1], dealt[random() % i]);
      const double skew = total_skew(dealt);
      sum += skew;
      squares += skew * skew;
    }
    const double mean = sum / kDeals;
    return (total_skew(sides_) - mean) / std::sqrt(std::max(squares / kDeals - mean * mean, 1.0));
  }

 private:
  using RowList = std::vector<std::size_t>;

  static double count_on(const RowList& rows, const std::vector<std::size_t>& sides, std::size_t side) {
    return static_cast<double>(std::ranges::count(rows, side, [&](std::size_t row) { return sides[row]; }));
  }

  double share_with(const RowList& rows, std::size_t side) const {
    return count_on(rows, sides_, side) / sizes_.at(side);
  }

  double chi_square(const RowList& rows, const std::vector<std::size_t>& sides) const {
    const double all = sizes_[0] + sizes_[1];
    const auto with = static_cast<double>(rows.size());
    const double excess = count_on(rows, sides, 0) - with * sizes_[0] / all;
    const double variance = with * (all - with) * sizes_[0] * sizes_[1] / (all * all * all);
    return variance > 0 ? excess * excess / variance : 0;
  }

  // Only what exceeds chance counts. Opposites are often written in pairs, whose common words are more even
  // than chance and would hide the few that differ.
  double total_skew(const std::vector<std::size_t>& sides) const {
    double skew = 0;
    for (const auto& [term, rows] : rows_with_) {
      if (rows.size() > 1) skew += std::max(chi_square(rows, sides) - kMinChiSquare, 0.0);
    }
    return skew;
  }

  std::map<std::string, RowList> rows_with_;
  std::vector<std::size_t> sides_;  // by row
  std::array<double, 2> sizes_{};
};

bool share_many_examples(std::span<const std::string> first, std::span<const std::string> second) {
  constexpr std::size_t kMinShared = 3;
  const std::set<std::string_view> known(first.begin(), first.end());
  const std::size_t shared =
      std::ranges::count_if(second, [&](const std::string& wording) { return known.contains(wording); });
  return shared >= kMinShared && 3 * shared >= std::min(first.size(), second.size());
}

// Whether the examples bear out a difference between the names, as "off" does in light_off and light_on.
bool names_set_them_apart(const TermTable& table, const Overlap& overlap) {
  constexpr double kMinLead = 0.3;
  const std::array names{terms_in(overlap.first), terms_in(overlap.second)};
  double lead = 0;
  for (const std::size_t side : {0, 1}) {
    for (const std::string& term : names.at(side)) {
      if (is_one_word(term) && !names.at(1 - side).contains(term)) lead += table.lead_of(term, side);
    }
  }
  return lead >= kMinLead;
}

bool are_worded_alike(const TermTable& table, std::size_t examples_each) {
  constexpr double kMinSharedWords = 0.5;
  // A real difference stands out more with more examples, so more can then be put down to chance.
  constexpr double kExamplesPerDeviation = 15;
  constexpr double kMaxDeviations = 3;
  return examples_each >= kMinExamplesToMerge &&
         std::min(table.shared_words(0), table.shared_words(1)) >= kMinSharedWords &&
         table.deviations_from_chance() <
             std::min(static_cast<double>(examples_each) / kExamplesPerDeviation, kMaxDeviations);
}

}  // namespace

bool is_often_confused(const Overlap& overlap) {
  return 3 * overlap.confused >= overlap.examples;
}

void compare_words(std::span<const std::string> first, std::span<const std::string> second,
                   Overlap& overlap) {
  if (first.empty() || second.empty()) return;
  const TermTable table(first, second);
  overlap.is_duplicate =
      !names_set_them_apart(table, overlap) &&
      (share_many_examples(first, second) ||
       (is_often_confused(overlap) && are_worded_alike(table, std::min(first.size(), second.size()))));
  if (overlap.is_duplicate) return;
  overlap.first_words = table.telling_words(0);
  overlap.second_words = table.telling_words(1);
}

}  // namespace turnout::analysis
