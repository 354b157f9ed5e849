// Our own engine as a back end.
#include <charconv>
#include <utility>

#include "base/fail.h"
#include "base/resource_limits.h"
#include "inference/engine/checkpoint.h"
#include "inference/engine/engine.h"
#include "inference/model/model.h"

namespace turnout::inference {
namespace {

// The layer that a tensor belongs to. What the engine never reads, such as the final norm, belongs to none.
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

class CpuBackend final : public Backend {
 public:
  CpuBackend(ModelFiles files, engine::Config config)
      : files_(std::move(files)), config_(std::move(config)) {}

  std::unique_ptr<const Backbone> make_backbone(const Extent& extent, ThreadPool& pool,
                                                const ProgressCallback& progress) override {
    check_memory(extent, memory_limit());
    fetch_layers(extent.layers, progress);
    return std::make_unique<engine::Engine>(files_, config_, extent, pool, progress);
  }

  void check_memory(const Extent& extent, std::uint64_t limit) const override {
    const auto available = static_cast<double>(limit);
    const bool int8 = extent.precision == Precision::kInt8;
    const auto weights = static_cast<double>(weights_per_layer(config_.shape));
    const double each = int8 ? weights : weights * sizeof(float);
    if (extent.layers * each <= available) return;
    std::string remedies;
    if (const auto fitting = static_cast<int>(available / each); fitting > 0)
      remedies += fmt::format("fewer layers ({} at most), ", fitting);
    if (!int8) remedies += fmt::format("int8 ({:.0f} MB), ", extent.layers * weights / 1e6);
    fail(
        "{}: its first {} layers need {:.0f} MB of memory in {}, and this process may use {:.0f} MB; "
        "use {}a smaller model, or more memory",
        files_.identity.id, extent.layers, extent.layers * each / 1e6, int8 ? "int8" : "f32", available / 1e6,
        remedies);
  }

  BackboneRecord record(Precision precision) const override {
    return own_record(files_.identity.id, config_.shape, precision);
  }
  ChatFormat chat_format(const ProgressCallback& progress) const override {
    return {.jinja = chat_template(files_, progress)};
  }
  const ModelFiles& files() const override { return files_; }

 private:
  // Makes `files_` hold at least the embeddings and the first layers, and completes its identity.
  void fetch_layers(int layers, const ProgressCallback& progress) {
    if (layers_fetched_ >= layers) return;
    const engine::TensorNames names = engine::tensor_names(config_.family);
    const auto wanted = [&](std::string_view tensor) {
      const std::optional<int> layer = layer_of(names, tensor);
      return layer <= layers ? layer : std::nullopt;
    };
    fetch_weights(files_, wanted, progress);
    layers_fetched_ = layers;
  }

  ModelFiles files_;
  engine::Config config_;
  std::optional<int> layers_fetched_;
};

}  // namespace

std::size_t weights_per_layer(const ModelShape& shape) {
  return shape.width(Site::kHidden) *
         (2 * shape.width(Site::kQuery) + shape.width(Site::kKey) + shape.width(Site::kValue) +
          shape.width(Site::kGate) + 2 * shape.width(Site::kUp));
}

Model Model::from_files(ModelFiles files) {
  const engine::Config config = engine::parse_config(files.config_json, files.folder + "/config.json");
  Model model{files.identity.id, config.shape, config.start_token,
              Tokenizer(files.tokenizer_json, files.folder + "/tokenizer.json"), nullptr};
  if (model.tokenizer.id_bound() > model.shape.vocabulary) {
    fail("{}/tokenizer.json: has {} tokens, but the model has {}; restore the model's own file", files.folder,
         model.tokenizer.id_bound(), model.shape.vocabulary);
  }
  model.backend = std::make_unique<CpuBackend>(std::move(files), config);
  return model;
}

}  // namespace turnout::inference
