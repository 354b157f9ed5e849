#include <algorithm>
#include <string>

#include "inference/tokenizer/components.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

// Takes the longest token that fits, from the left. A word that cannot be finished is unknown as a whole.
class WordPiece final : public TokenModel {
 public:
  WordPiece(JsonView model, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        continuation_(model.at("continuing_subword_prefix").string()),
        max_characters_(model.at("max_input_chars_per_word").integer_below(UINT32_MAX)),
        unknown_(vocabulary_.require(model.at("unk_token"))) {
    vocabulary_.set_control(unknown_, false);
  }

  TokenId unknown() const override { return unknown_; }

  void encode(std::string_view word, std::size_t /*limit*/, std::vector<TokenId>& ids) const override {
    const std::size_t start = ids.size();
    if (is_too_long(word) || !append_pieces(word, ids)) {
      ids.resize(start);
      ids.push_back(unknown_);
    }
  }

 private:
  bool is_too_long(std::string_view word) const {
    return word.size() > max_characters_ &&
           word.size() - std::ranges::count_if(word, is_continuation_byte) > max_characters_;
  }

  bool append_pieces(std::string_view word, std::vector<TokenId>& ids) const {
    std::size_t taken = append_longest(word, 0, ids);
    std::string marked;
    while (taken > 0 && taken < word.size()) {
      word.remove_prefix(taken);
      marked.assign(continuation_).append(word.substr(0, vocabulary_.longest_token() + 1));
      taken = append_longest(marked, continuation_.size(), ids);
    }
    return taken > 0;
  }

  // Returns how many bytes the token takes after the first `mark_bytes`, or 0 if there is none.
  std::size_t append_longest(std::string_view text, std::size_t mark_bytes, std::vector<TokenId>& ids) const {
    for (std::size_t end = std::min(text.size(), vocabulary_.longest_token()); end > mark_bytes; --end) {
      if (end < text.size() && is_continuation_byte(text[end])) continue;
      if (const TokenId id = vocabulary_.find_ordinary(text.substr(0, end)); id != kNoToken) {
        ids.push_back(id);
        return end - mark_bytes;
      }
    }
    return 0;
  }

  Vocabulary vocabulary_;
  std::string continuation_;
  std::size_t max_characters_;
  TokenId unknown_;
};

}  // namespace

std::unique_ptr<TokenModel> read_word_piece(JsonView model, Vocabulary vocabulary) {
  return std::make_unique<WordPiece>(model, std::move(vocabulary));
}

}  // namespace turnout::inference
