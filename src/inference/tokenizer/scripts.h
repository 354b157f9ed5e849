#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace turnout::inference {

// The scripts that a vocabulary has words in. An English one has the Greek letters too, but only so that it
// can spell a name or a formula, and its model makes nothing of a Greek sentence.
class KnownScripts {
 public:
  // `tokens` is the text of all the tokens, as valid UTF-8.
  explicit KnownScripts(std::string_view tokens);

  // Latin is always known.
  bool has(char32_t letter) const;

 private:
  std::vector<std::size_t> letters_;  // by script: how many the tokens have between them
};

// Whether one such character is a syllable or a word, as in Chinese and Korean.
bool is_syllable(char32_t code);

}  // namespace turnout::inference
