#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "inference/tokenizer/json_view.h"
#include "inference/tokenizer/vocabulary.h"

namespace turnout::inference {

// Cuts words into tokens. It never gives a control token other than its unknown token.
class TokenModel {
 public:
  virtual ~TokenModel() = default;

  // Appends the ids of a word, which is valid UTF-8 and not empty. `ids` holds fewer than `limit` on entry;
  // whatever lies past `limit` on return is to be discarded.
  virtual void encode(std::string_view word, std::size_t limit, std::vector<TokenId>& ids) const = 0;
};

std::unique_ptr<TokenModel> read_word_piece(JsonView model, Vocabulary vocabulary);
std::unique_ptr<TokenModel> read_byte_level_bpe(JsonView model, Vocabulary vocabulary);
std::unique_ptr<TokenModel> read_character_bpe(JsonView model, Vocabulary vocabulary);
std::unique_ptr<TokenModel> read_unigram(JsonView model, Vocabulary vocabulary);

}  // namespace turnout::inference
