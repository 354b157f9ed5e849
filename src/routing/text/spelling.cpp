#include "routing/text/spelling.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/hash.h"
#include "base/utf8.h"
#include "routing/text/splitting.h"

namespace turnout::routing {
namespace {

// The shorter a word, the likelier that it is an acronym or a real word next to another: "cpr", "vegan".
constexpr std::size_t kMinCorrectedBytes = 4;
constexpr std::size_t kMinBytesToLoseALetter = 6;
constexpr std::size_t kMaxCorrectedBytes = 24;

// Calls visit(word) on each run of ASCII letters that is not part of a longer name, number or foreign word.
template <typename Visit>
void for_each_ascii_word(std::string_view text, const Visit& visit) {
  const auto is_in_word = [](char c) { return is_letter_byte(c) || is_ascii_digit(c) || c == '_'; };
  for_each_word(text, is_in_word, [&](std::string_view word) {
    if (std::ranges::all_of(word, is_ascii_letter)) visit(word);
  });
}

// "unblock" may be two tokens and one edit from "unlock", but it is no typo.
bool is_known(const inference::Tokenizer& tokenizer, std::string_view word) {
  constexpr std::size_t kMinStem = 4;
  constexpr std::array<std::string_view, 7> kPrefixes{"un", "re", "de", "dis", "mis", "non", "pre"};
  return tokens_in_word(tokenizer, word) == 1 ||
         std::any_of(kPrefixes.begin(), kPrefixes.end(), [&](std::string_view prefix) {
           return word.starts_with(prefix) && word.size() >= prefix.size() + kMinStem &&
                  tokens_in_word(tokenizer, word.substr(prefix.size())) == 1;
         });
}

}  // namespace

Lexicon::Lexicon(const TensorMap& tensors) {
  const Shape shape{tensor_named(tensors, "hashes").elements()};
  const auto hashes = copy_tensor<std::int64_t>(tensors, "hashes", shape);
  const auto counts = copy_tensor<std::int32_t>(tensors, "counts", shape);
  counts_.reserve(hashes.size());
  for (std::size_t i = 0; i < hashes.size(); ++i) count_of(static_cast<std::uint64_t>(hashes[i])) = counts[i];
}

TensorMap Lexicon::tensors() const {
  std::vector<std::int64_t> hashes;
  std::vector<std::int32_t> counts;
  for (const auto& [hash, count] : std::map(counts_.begin(), counts_.end())) {
    hashes.push_back(static_cast<std::int64_t>(hash));
    counts.push_back(count);
  }
  return {{"hashes", Tensor::of(hashes, {hashes.size()})}, {"counts", Tensor::of(counts, {counts.size()})}};
}

void Lexicon::add(std::string_view text) {
  for_each_ascii_word(text, [this](std::string_view word) { ++count_of(fast_hash(ascii_lowercase(word))); });
}

void Lexicon::remove_words_of(std::string_view text) {
  for_each_ascii_word(text,
                      [this](std::string_view word) { counts_.erase(fast_hash(ascii_lowercase(word))); });
}

void Lexicon::remove_words_of(const Lexicon& other) {
  for (const auto& [hash, count] : other.counts_) counts_.erase(hash);
}

bool Lexicon::has_all_words_of(std::string_view text) const {
  bool has_all = true;
  for_each_ascii_word(text,
                      [&](std::string_view word) { has_all = has_all && count(ascii_lowercase(word)) > 0; });
  return has_all;
}

std::int32_t& Lexicon::count_of(std::uint64_t hash) {
  may_have_.set(hash % kFilterBits);
  return counts_[hash];
}

int Lexicon::count(std::string_view word) const {
  const std::uint64_t hash = fast_hash(word);
  if (!may_have_[hash % kFilterBits]) return 0;
  const auto found = counts_.find(hash);
  return found == counts_.end() ? 0 : found->second;
}

std::string Lexicon::nearest(const std::string& word) const {
  std::string best;
  int best_count = 0;
  std::string edited;
  const auto consider = [&](std::size_t at, std::size_t removed, std::string_view inserted) {
    const int times = count(edited.assign(word).replace(at, removed, inserted));
    if (times <= best_count) return;
    best = edited;
    best_count = times;
  };
  const bool may_lose_a_letter = word.size() >= kMinBytesToLoseALetter;
  // People seldom get the first letter wrong, and "mailed" is not "failed".
  for (std::size_t at = 1; at <= word.size(); ++at) {
    if (at + 1 < word.size()) consider(at, 2, std::string{word[at + 1], word[at]});
    // A letter more at the end is an ending, as in "havent", and the model reads the stem anyway.
    if (may_lose_a_letter && at + 1 < word.size()) consider(at, 1, "");
    for (char letter = 'a'; letter <= 'z'; ++letter) {
      consider(at, 0, {&letter, 1});
      if (may_lose_a_letter && at < word.size()) consider(at, 1, {&letter, 1});
    }
  }
  return best;
}

std::string Lexicon::correct(std::string_view text, const inference::Tokenizer& tokenizer) const {
  std::string corrected;
  std::size_t copied = 0;
  for_each_ascii_word(text, [&](std::string_view word) {
    if (word.size() < kMinCorrectedBytes || word.size() > kMaxCorrectedBytes) return;
    const std::string lower = ascii_lowercase(word);
    if (count(lower) > 0 || is_known(tokenizer, word)) return;
    const std::string replacement = nearest(lower);
    if (replacement.empty()) return;
    const auto start = static_cast<std::size_t>(word.data() - text.data());
    corrected.append(text.substr(copied, start - copied)).append(replacement);
    copied = start + word.size();
  });
  return corrected.append(text.substr(copied));
}

std::size_t tokens_in_word(const inference::Tokenizer& tokenizer, std::string_view word) {
  return tokenizer.encode(" " + std::string(word)).size();
}

}  // namespace turnout::routing
