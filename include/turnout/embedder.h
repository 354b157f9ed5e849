#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/runtime.h"

namespace turnout {

struct EmbedOptions {
  std::string model = "small";      // an alias, a Hugging Face id or a folder
  std::optional<int> layer{};       // 0 is the embedding output; by default the last, before any final norm
  std::optional<int> max_tokens{};  // by default the model's own limit
  Precision precision = Precision::kInt8;
};

struct Embedding {
  std::vector<float> values;  // empty if the tokenizer gave no ids, as a decoder's does for an empty text
  int tokens = 0;
  bool truncated = false;
};

// The mean of one layer's hidden states, over the ids that the model's own tokenizer gives. Thread-safe.
class Embedder {
 public:
  explicit Embedder(const EmbedOptions& options = {}, const Runtime& runtime = {});

  std::vector<Embedding> embed(std::span<const std::string> texts) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace turnout
