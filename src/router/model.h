#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/config.h"
#include "hub/model_files.h"
#include "tokenizer/tokenizer.h"

namespace turnout {

// A model's files, with its config and tokenizer read and checked against each other.
struct Model {
  explicit Model(ModelFiles model_files);
  // Downloads no weights.
  static Model open(std::string_view name, const ProgressCallback& progress);

  // These check a user's option against the model, and throw a UsageError.
  void check_layer(std::optional<int> layer) const;
  std::size_t token_limit(std::optional<int> wanted, int fallback) const;

  // Fails if the packed weights of the first layers need more than `limit` bytes.
  void check_memory(int layers, Precision precision, std::uint64_t limit) const;
  // Makes `files` hold at least the embeddings and the first layers, and completes its identity.
  void fetch_layers(int layers, const ProgressCallback& progress);

  ModelFiles files;
  engine::Config config;
  Tokenizer tokenizer;

 private:
  std::optional<int> layers_fetched_;
};

}  // namespace turnout
