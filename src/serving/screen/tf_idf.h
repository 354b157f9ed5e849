// Lexical similarity. A model takes "direct deposit" and "deposit a cheque" for
// nearly the same, while the examples of two such routes each have words of their own.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace turnout::serving::screen {

// TF-IDF over the byte 4-grams of each word.
class TfIdf {
 public:
  // The 4-grams in order, with their weights, at unit length.
  using Terms = std::vector<std::pair<std::uint32_t, float>>;

  // Adds a text to the document frequencies.
  void count(std::string_view text);
  Terms terms_of(std::string_view text) const;

 private:
  std::size_t texts_ = 0;
  std::unordered_map<std::uint32_t, std::uint32_t> texts_with_;
};

float cosine(const TfIdf::Terms& a, const TfIdf::Terms& b);

}  // namespace turnout::serving::screen
