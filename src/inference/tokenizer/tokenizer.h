#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace turnout::inference {

using TokenId = std::int32_t;

// A Hugging Face tokenizer.json. Immutable and thread-safe; copies share the vocabulary.
class Tokenizer {
 public:
  // `where` names the file in errors. A component that we do not implement is refused by name.
  Tokenizer(std::string_view tokenizer_json, std::string_view where);

  // Another program's tokenizer. `encode` gets valid UTF-8, and gives ids below `id_bound`.
  using Encode = std::function<std::vector<TokenId>(std::string_view text, bool trusted)>;
  Tokenizer(Encode encode, std::vector<TokenId> prefix, std::vector<TokenId> suffix, std::size_t id_bound);

  // The first `limit` ids of the text alone, without prefix() or suffix(), in time linear in the text.
  // Control tokens in the text stay text, and invalid UTF-8 is read as U+FFFD.
  // The file's own truncation and padding are ignored.
  std::vector<TokenId> encode(std::string_view text, std::size_t limit = SIZE_MAX) const;

  // The ids of our own text, such as a chat template, in which special added tokens are recognised. Never
  // pass a user's text. Nothing is added around it, and a special token's id may lie past id_bound().
  std::vector<TokenId> encode_trusted(std::string_view text) const;

  // What the file's post-processor puts around a single text, such as [CLS] and [SEP].
  std::span<const TokenId> prefix() const;
  std::span<const TokenId> suffix() const;

  // One more than the largest id that encode(), prefix() or suffix() can give.
  std::size_t id_bound() const;

  // The id that stands for whatever the vocabulary cannot spell. It is negative if there is none, as for one
  // of bytes, or if the tokenizer is another program's.
  TokenId unknown() const;
  // Whether the vocabulary has words in this letter's script. One of bytes counts as having them in all.
  bool has_words_like(char32_t letter) const;

 private:
  struct Pipeline;
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace turnout::inference
