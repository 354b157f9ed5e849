// The components of a tokenizer.json, in the order in which a text passes through them. Comments in this
// folder call Hugging Face's tokenizers library, whose ids ours must equal, "the reference".
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "inference/tokenizer/json_view.h"
#include "inference/tokenizer/vocabulary.h"

namespace turnout::inference {

// Rewrites valid UTF-8 as valid UTF-8.
struct Normalizer {
  std::function<std::string(std::string_view text)> normalize;
  // Whether a space after an ASCII character stays a space, and the two sides do not affect each other.
  bool can_cut_at_spaces = false;
};

Normalizer read_normalizer(JsonView normalizer);
Normalizer read_precompiled(JsonView normalizer);

class BertNormalizer {
 public:
  explicit BertNormalizer(JsonView normalizer);

  std::string normalize(std::string_view text) const;

  // The same without the short cut for ASCII.
  void append_normalized(std::string_view text, std::string& out) const;

 private:
  bool clean_;
  bool pad_chinese_;
  bool lowercase_;
  bool strip_accents_;
  // What each byte becomes, or 0 if it is not simply one ASCII character for another.
  std::array<char, 256> ascii_{};
};

// Gets a piece that is never empty and lasts only for the call, and returns whether to go on.
using PieceSink = std::function<bool(std::string_view)>;

// Splits valid UTF-8, which is not empty, into the words that the model sees.
struct PreTokenizer {
  // Returns false if `sink` stopped it.
  using Split = std::function<bool(std::string_view text, const PieceSink& sink)>;

  Split split;
  Split split_start{};             // set only if the start of the whole text is split in another way
  bool can_cut_at_spaces = false;  // a space always ends a word, and does nothing else
  bool is_byte_level = false;      // the model is to read the words as bytes
};

PreTokenizer read_pre_tokenizer(JsonView pre_tokenizer);

// Cuts words into tokens. It never gives a control token other than its unknown token.
class TokenModel {
 public:
  virtual ~TokenModel() = default;

  // Appends the ids of a word, which is valid UTF-8 and not empty. `ids` holds fewer than `limit` on entry;
  // whatever lies past `limit` on return is to be discarded.
  virtual void encode(std::string_view word, std::size_t limit, std::vector<TokenId>& ids) const = 0;
  // kNoToken if it has none.
  virtual TokenId unknown() const = 0;
};

std::unique_ptr<TokenModel> read_word_piece(JsonView model, Vocabulary vocabulary);
std::unique_ptr<TokenModel> read_byte_level_bpe(JsonView model, Vocabulary vocabulary);
std::unique_ptr<TokenModel> read_character_bpe(JsonView model, Vocabulary vocabulary);
std::unique_ptr<TokenModel> read_unigram(JsonView model, Vocabulary vocabulary);

// The ids that go around a single text.
struct Frame {
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
};

Frame read_post_processor(JsonView processor);

}  // namespace turnout::inference
