#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/tensor.h"
#include "inference/tokenizer/tokenizer.h"

namespace turnout::routing {

// How often each word of ASCII letters occurs in the examples. Words are kept as hashes, so that a router
// saved without its examples holds no text.
class Lexicon {
 public:
  Lexicon() = default;
  explicit Lexicon(const TensorMap& tensors);
  TensorMap tensors() const;

  void add(std::string_view text);
  // These take words out whatever their counts.
  void remove_words_of(std::string_view text);
  void remove_words_of(const Lexicon& other);
  bool empty() const { return counts_.empty(); }
  bool has_all_words_of(std::string_view text) const;
  // `word` is in lower case.
  int count(std::string_view word) const;

  // Replaces each word of four letters or more that is neither in the examples nor one token (after any
  // prefix such as "un"), by the commonest word of the examples that has the same first letter and is one
  // swap or insertion away, if there is one. From six letters, one deletion or substitution will do too.
  std::string correct(std::string_view text, const inference::Tokenizer& tokenizer) const;

 private:
  static constexpr std::size_t kFilterBits = std::size_t{1} << 17;

  std::int32_t& count_of(std::uint64_t hash);
  std::string nearest(const std::string& word) const;

  std::unordered_map<std::uint64_t, std::int32_t> counts_;
  // Nearly all of the hundreds of edits that are tried are no word, and this says so without a cache miss.
  std::bitset<kFilterBits> may_have_;
};

// How many tokens a word takes in the middle of a sentence.
std::size_t tokens_in_word(const inference::Tokenizer& tokenizer, std::string_view word);

}  // namespace turnout::routing
