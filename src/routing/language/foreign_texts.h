// Counts the texts that need a multilingual model. A restriction takes whatever it doubts for foreign, but
// this wants evidence, since jargon, codes and typos are read best by an English model.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "inference/tokenizer/tokenizer.h"

namespace turnout::routing {

// Repeats count once.
struct ForeignTexts {
  std::size_t count = 0;
  std::size_t total = 0;

  // Whether they are a real part of the texts, and not a stray row or two.
  bool matter() const;
};

// These take the tokenizer of an English model.
bool is_foreign(std::string_view text, const inference::Tokenizer& tokenizer);
ForeignTexts count_foreign(std::span<const std::string_view> texts, const inference::Tokenizer& english);

}  // namespace turnout::routing
