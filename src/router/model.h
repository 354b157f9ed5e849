#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "engine/config.h"
#include "hub/model_files.h"
#include "tokenizer/tokenizer.h"

namespace turnout {

// A model's files, with its config and tokenizer read and checked against each other.
struct Model {
  explicit Model(ModelFiles model_files);
  // Refuses an unknown architecture before its weights are downloaded.
  static Model open(std::string_view name, const ProgressCallback& progress);

  // These check a user's option against the model, and throw a UsageError.
  void check_layer(std::optional<int> layer) const;
  std::size_t token_limit(std::optional<int> wanted, int fallback) const;

  ModelFiles files;
  engine::Config config;
  Tokenizer tokenizer;
};

}  // namespace turnout
