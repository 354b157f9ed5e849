#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "inference/model/backend.h"
#include "inference/tokenizer/tokenizer.h"

namespace turnout::inference {

// A model's shape and tokenizer, checked against each other, and the back end that can run it.
struct Model {
  // Chooses the back end: llama.cpp on `threads` threads for a GGUF file, and our engine for anything else.
  // Downloads no weights.
  static Model open(std::string_view name, const ProgressCallback& progress, int threads = 0);
  static Model from_files(ModelFiles files);
  static Model from_external(std::shared_ptr<const ExternalBackbone> engine, std::string alias = {});

  // These check a user's option against the model, and throw a UsageError.
  void check_layer(std::optional<int> layer) const;
  std::size_t token_limit(std::optional<int> wanted, int fallback) const;

  void check_ids(std::span<const TokenId> ids) const { check_token_ids(ids, shape.vocabulary); }

  std::string id;
  ModelShape shape;
  std::optional<TokenId> start_token;  // the beginning-of-text token
  Tokenizer tokenizer;
  std::unique_ptr<Backend> backend;
};

// Whether Model::open() gives this name to an external engine.
bool opens_externally(std::string_view name);

}  // namespace turnout::inference
