#include "inference/model/model.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/fail.h"
#include "inference/engine/checkpoint.h"
#include "inference/model/gguf_model.h"

namespace turnout::inference {
namespace {

// Nothing for what the engine never reads, such as the language-model head and the final norm.
std::optional<int> layer_of(const engine::TensorNames& names, std::string_view tensor) {
  if (tensor.starts_with(names.wrapper)) tensor.remove_prefix(names.wrapper.size());
  if (tensor.starts_with(names.layer)) {
    std::uint16_t index = 0;
    const auto read =
        std::from_chars(tensor.data() + names.layer.size(), tensor.data() + tensor.size(), index);
    return read.ec == std::errc() ? std::optional(index + 1) : std::nullopt;
  }
  for (const std::string_view module :
       {names.words, names.positions, names.token_types, names.embedding_norm, names.offset_bias}) {
    if (!module.empty() && tensor.starts_with(module)) return 0;
  }
  return std::nullopt;
}

// The token embeddings are not counted: they stay in their file, and only the rows in use are read.
double layer_bytes(const ModelShape& shape, Precision precision) {
  const auto width = [&shape](Site site) { return static_cast<double>(shape.width(site)); };
  const double weights =
      width(Site::kHidden) * (2 * width(Site::kQuery) + width(Site::kKey) + width(Site::kValue) +
                              width(Site::kGate) + 2 * width(Site::kUp));
  return precision == Precision::kInt8 ? weights : weights * sizeof(float);
}

void check_within(std::size_t vocabulary, std::span<const TokenId> ids) {
  for (const TokenId id : ids) {
    if (id < 0 || static_cast<std::size_t>(id) >= vocabulary)
      fail("the token {} is outside the model's vocabulary of {}; use the model's own tokenizer", id,
           vocabulary);
  }
}

std::shared_ptr<const Model::Outside> describe(std::shared_ptr<const ExternalBackbone> engine,
                                               std::string alias) {
  BackboneRecord record{engine->info(), std::move(alias)};
  Tokenization tokenization = engine->tokenization();
  return std::make_shared<Model::Outside>(
      Model::Outside{std::move(engine), std::move(record), std::move(tokenization)});
}

Tokenizer tokenizer_of(const Model::Outside& outside) {
  const Tokenization& given = outside.tokenization;
  if (!given.tokenizer_json.empty()) return {given.tokenizer_json, "the backbone's tokenizer.json"};
  const std::size_t vocabulary = outside.record.info.vocabulary;
  const auto encode = [engine = outside.engine, vocabulary](std::string_view text, bool trusted) {
    std::vector<TokenId> ids = engine->encode(text, trusted);
    check_within(vocabulary, ids);
    return ids;
  };
  return {encode, given.prefix, given.suffix, vocabulary};
}

}  // namespace

Model::Model(ModelFiles model_files)
    : files(std::move(model_files)),
      config(engine::parse_config(files.config_json, files.folder + "/config.json")),
      tokenizer(files.tokenizer_json, files.folder + "/tokenizer.json") {
  if (tokenizer.id_bound() > config.shape.vocabulary) {
    fail("{}/tokenizer.json: has {} tokens, but the model has {}; restore the model's own file", files.folder,
         tokenizer.id_bound(), config.shape.vocabulary);
  }
}

Model::Model(std::shared_ptr<const ExternalBackbone> engine, std::string alias)
    : outside(describe(std::move(engine), std::move(alias))), tokenizer(tokenizer_of(*outside)) {
  const Tokenization& given = outside->tokenization;
  files.identity.id = outside->record.info.model;
  config.shape = shape_of(outside->record.info);
  config.start_token = given.start_token;
  if (tokenizer.id_bound() > config.shape.vocabulary) {
    fail("the backbone's tokenizer.json has {} tokens, but its model has {}; use the model's own file",
         tokenizer.id_bound(), config.shape.vocabulary);
  }
  for (const auto* ids : {&given.prefix, &given.suffix, &given.chat_prefix, &given.chat_suffix})
    check_ids(*ids);
  if (given.start_token) check_ids({&*given.start_token, 1});
}

BackboneRecord Model::record(Precision precision) const {
  return outside ? outside->record : own_record(files.identity.id, config.shape, precision);
}

void Model::check_ids(std::span<const TokenId> ids) const {
  check_within(config.shape.vocabulary, ids);
}

Model Model::open(std::string_view name, const ProgressCallback& progress, int threads) {
  if (is_gguf_name(name)) return open_gguf(name, threads);
  return Model(begin_model(name, progress, [](std::string_view json, std::string_view where) {
    engine::parse_config(json, where);
  }));
}

void Model::check_layer(std::optional<int> layer) const {
  if (layer && (*layer < 0 || *layer > config.shape.layers)) {
    fail<UsageError>("{} has no layer {}; choose one from 0 to {}", files.identity.id, *layer,
                     config.shape.layers);
  }
}

std::size_t Model::token_limit(std::optional<int> wanted, int fallback) const {
  if (wanted && (*wanted < 1 || *wanted > config.shape.max_tokens)) {
    fail<UsageError>("{} cannot read {} tokens; choose a limit from 1 to {}", files.identity.id, *wanted,
                     config.shape.max_tokens);
  }
  return wanted.value_or(std::min(fallback, config.shape.max_tokens));
}

void Model::check_memory(int layers, Precision precision, std::uint64_t limit) const {
  const auto available = static_cast<double>(limit);
  const double each = layer_bytes(config.shape, precision);
  if (outside || layers * each <= available) return;
  std::string remedies;
  if (const auto fitting = static_cast<int>(available / each); fitting > 0) {
    remedies += fmt::format("fewer layers ({} at most), ", fitting);
  }
  const bool int8 = precision == Precision::kInt8;
  if (!int8)
    remedies += fmt::format("int8 ({:.0f} MB), ", layers * layer_bytes(config.shape, Precision::kInt8) / 1e6);
  fail(
      "{}: its first {} layers need {:.0f} MB of memory in {}, and this process may use {:.0f} MB; use {}a "
      "smaller "
      "model, or more memory",
      files.identity.id, layers, layers * each / 1e6, int8 ? "int8" : "f32", available / 1e6, remedies);
}

void Model::fetch_layers(int layers, const ProgressCallback& progress) {
  if (layers_fetched_ >= layers) return;
  const engine::TensorNames names = engine::Checkpoint(files, config).names();
  const auto wanted = [&](std::string_view tensor) {
    const std::optional<int> layer = layer_of(names, tensor);
    return layer <= layers ? layer : std::nullopt;
  };
  fetch_weights(files, wanted, progress);
  layers_fetched_ = layers;
}

}  // namespace turnout::inference
