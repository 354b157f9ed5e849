// A tokenizer.json, and the same bytes as a text for each kind of tokenizer.
#include "inference/tokenizer/tokenizer.h"

#include <array>
#include <optional>
#include <utility>

#include "base/file.h"
#include "fuzz.h"

namespace turnout::fuzz {
namespace {

inference::Tokenizer load(const std::string& name) {
  return {read_file(fixture("tokenizers/" + name + ".json")), name};
}

void encode(const inference::Tokenizer& tokenizer, std::string_view text) {
  for (const inference::TokenId id : tokenizer.encode(text))
    require(id >= 0 && std::cmp_less(id, tokenizer.id_bound()));
}

}  // namespace

void try_input(std::string_view input) {
  constexpr std::size_t kMaxText = 400;
  static const std::array known{load("bpe"), load("unigram"), load("word_piece")};
  for (const inference::Tokenizer& tokenizer : known) encode(tokenizer, input.substr(0, kMaxText));
  succeeds([&] {
    encode(inference::Tokenizer(input, "input"),
           "Caf\u00e9 costs 12.50\u20ac, doesn't it?\n\u4f60\u597d \xff <s>");
  });
}

}  // namespace turnout::fuzz
