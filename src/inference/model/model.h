#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "inference/engine/config.h"
#include "inference/hub/model_files.h"
#include "inference/model/backbone_record.h"
#include "inference/tokenizer/tokenizer.h"

namespace turnout::inference {

// A model's files, with its config and tokenizer read and checked against each other. Of a model that another
// engine runs, `files` has only the name, and `config` only the shape and the start token.
struct Model {
  struct Outside {
    std::shared_ptr<const ExternalBackbone> engine;
    BackboneRecord record;
    Tokenization tokenization;
  };

  explicit Model(ModelFiles model_files);
  explicit Model(std::shared_ptr<const ExternalBackbone> engine, std::string alias = {});
  // Downloads no weights. `threads` are for llama.cpp, which runs a GGUF file.
  static Model open(std::string_view name, const ProgressCallback& progress, int threads = 0);

  // `precision` is that of our engine, and says nothing of another.
  BackboneRecord record(Precision precision) const;
  void check_ids(std::span<const TokenId> ids) const;

  // These check a user's option against the model, and throw a UsageError.
  void check_layer(std::optional<int> layer) const;
  std::size_t token_limit(std::optional<int> wanted, int fallback) const;

  // Fails if the packed weights of the first layers need more than `limit` bytes.
  void check_memory(int layers, Precision precision, std::uint64_t limit) const;
  // Makes `files` hold at least the embeddings and the first layers, and completes its identity.
  void fetch_layers(int layers, const ProgressCallback& progress);

  std::shared_ptr<const Outside> outside;  // null on our engine
  ModelFiles files;
  engine::Config config;
  Tokenizer tokenizer;

 private:
  std::optional<int> layers_fetched_;
};

}  // namespace turnout::inference
