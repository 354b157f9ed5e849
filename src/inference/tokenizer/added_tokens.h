#pragma once

#include <bitset>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "inference/tokenizer/json_view.h"
#include "inference/tokenizer/vocabulary.h"

namespace turnout::inference {

struct AddedToken {
  std::string content;
  TokenId id = kNoToken;
  bool special = false;
  bool normalized = false;   // looked for after normalising, not before
  bool single_word = false;  // only where no word character touches it
  bool strip_left = false;   // takes the whitespace on that side with it
  bool strip_right = false;
};

std::vector<AddedToken> read_added_tokens(JsonView added_tokens, const Vocabulary& vocabulary);

// Cuts added tokens out of a text: the leftmost first, and of those the longest. A special token stays text,
// but as in the reference no other match may start inside it.
class AddedTokenMatcher {
 public:
  // Gets some text, perhaps none, and the token after it or kNoToken. Returns whether to go on.
  using Sink = std::function<bool(std::string_view, TokenId)>;

  AddedTokenMatcher() = default;
  explicit AddedTokenMatcher(std::vector<AddedToken> tokens);

  bool empty() const { return tokens_.empty(); }

  // False if `sink` stopped it.
  bool split(std::string_view text, const Sink& sink) const;

 private:
  const AddedToken* longest_prefix(std::string_view text) const;

  std::vector<AddedToken> tokens_;  // by content
  std::bitset<256> first_bytes_;
};

}  // namespace turnout::inference
