#include "inference/engine/weights.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "base/fail.h"
#include "base/mapped_file.h"
#include "inference/engine/checkpoint.h"
#include "inference/engine/packed_cache.h"
#include "inference/engine/positions.h"

namespace turnout::inference::engine {
namespace {

constexpr std::array kLinears{&Layer::query_key_value, &Layer::output, &Layer::expand, &Layer::down};
using LayerProjections = std::array<std::vector<Projection>, kLinears.size()>;

Norm read_norm(Checkpoint& checkpoint, const Config& config, std::string_view module) {
  const Shape width{config.shape.width(Site::kHidden)};
  Norm norm{read_mapped(checkpoint.weight(module, width)).floats(), {}};
  if (config.block.norm == NormKind::kLayerNorm)
    norm.bias = read_mapped(checkpoint.bias(module, width)).floats();
  return norm;
}

Tensor rows_of(Tensor matrix, std::size_t first, std::size_t count) {
  const std::size_t row_bytes = matrix.bytes.size() / matrix.shape[0];
  matrix.bytes = matrix.bytes.substr(first * row_bytes, count * row_bytes);
  matrix.shape[0] = count;
  return matrix;
}

LayerProjections find_projections(Checkpoint& checkpoint, const Config& config, int layer) {
  const auto module_of = [&](Site site) {
    return checkpoint.names().projections[static_cast<std::size_t>(site)];
  };
  const auto fused = [&](std::initializer_list<Site> sites, Site input, bool has_bias) {
    std::vector<Projection> projections;
    for (const Site site : sites) {
      const std::size_t outputs = config.shape.width(site);
      if (outputs == 0) continue;
      std::size_t first_row = 0;
      std::size_t rows = 0;
      for (const Site other : sites) {
        if (other == site) first_row = rows;
        if (module_of(other) == module_of(site)) rows += config.shape.width(other);
      }
      const std::string name = checkpoint.in_layer(layer, module_of(site));
      projections.push_back(
          {site, name,
           rows_of(checkpoint.weight(name, {rows, config.shape.width(input)}), first_row, outputs),
           has_bias ? std::optional(checkpoint.bias(name, {outputs})) : std::nullopt});
    }
    return projections;
  };
  return {fused({Site::kQuery, Site::kKey, Site::kValue}, Site::kHidden, config.attention_bias),
          fused({Site::kOutput}, Site::kQuery, config.output_bias),
          fused({Site::kGate, Site::kUp}, Site::kHidden, config.mlp_bias),
          fused({Site::kDown}, Site::kUp, config.mlp_bias)};
}

void read_embeddings(Checkpoint& checkpoint, Weights& weights) {
  const Config& config = weights.config;
  const TensorNames& names = checkpoint.names();
  const std::size_t hidden = config.shape.width(Site::kHidden);
  const std::size_t tokens = weights.extent.max_tokens;
  weights.words = checkpoint.weight(names.words, {config.shape.vocabulary, hidden});
  // All else is converted or packed now, but these rows are read from the file for as long as the engine
  // runs.
  keep_mapped(weights.words.bytes);
  if (config.block.positions != Positions::kLearned) return;

  const Tensor positions = read_mapped(checkpoint.weight(names.positions, {config.positions, hidden}));
  weights.positions.resize(tokens * hidden);
  positions.read_floats(config.first_position * hidden, weights.positions);
  if (!names.token_types.empty()) {
    std::vector<float> type(hidden);
    read_mapped(checkpoint.weight(names.token_types, {config.token_types, hidden})).read_floats(0, type);
    for (std::size_t token = 0; token < tokens; ++token) {
      for (std::size_t i = 0; i < hidden; ++i) weights.positions[token * hidden + i] += type[i];
    }
  }
  weights.embedding_norm = read_norm(checkpoint, config, names.embedding_norm);
  if (!names.offset_bias.empty()) {
    weights.offset_bias = offset_bias_table(
        read_mapped(checkpoint.weight(names.offset_bias, {kOffsetBuckets, config.heads})), tokens);
  }
}

std::string prefix_of(std::size_t linear) {
  return fmt::format("{}.", linear);
}

TensorMap packed_layer(const LayerProjections& projections, int layer, Precision precision,
                       const PackedCache& cache, const kernels::Kernels& kernels) {
  // The f32 reference is not cached: packing it is a plain copy.
  const bool cached = precision == Precision::kInt8;
  if (auto found = cached ? cache.load(layer) : std::nullopt) return *std::move(found);
  TensorMap packed;
  for (std::size_t i = 0; i < projections.size(); ++i) {
    std::vector<Projection> fused = projections[i];
    for (Projection& projection : fused) {
      projection.weight = read_mapped(projection.weight);
      if (projection.bias) projection.bias = read_mapped(*projection.bias);
    }
    add_with_prefix(packed, prefix_of(i), Linear::pack(fused, precision, kernels));
  }
  if (cached) cache.store(layer, packed);
  return packed;
}

}  // namespace

Weights load_weights(const ModelFiles& files, const Config& config, const Extent& extent,
                     const kernels::Kernels& kernels, ThreadPool& pool, const ProgressCallback& progress) {
  Weights weights;
  weights.config = config;
  weights.extent = extent;
  Checkpoint checkpoint(files, config.family);
  read_embeddings(checkpoint, weights);

  std::vector<LayerProjections> projections;
  for (int number = 1; number <= extent.layers; ++number) {
    projections.push_back(find_projections(checkpoint, config, number));
    Layer& layer = weights.layers.emplace_back();
    layer.attention_norm =
        read_norm(checkpoint, config, checkpoint.in_layer(number, checkpoint.names().attention_norm));
    layer.mlp_norm = read_norm(checkpoint, config, checkpoint.in_layer(number, checkpoint.names().mlp_norm));
    if (config.head_norm) {
      const auto gain = [&](std::string_view norm) {
        return read_mapped(checkpoint.weight(checkpoint.in_layer(number, norm), {config.head_size})).floats();
      };
      layer.query_gain = gain(checkpoint.names().query_norm);
      layer.key_gain = gain(checkpoint.names().key_norm);
    }
  }
  weights.source = checkpoint.used();
  if (config.block.positions == Positions::kRope && extent.layers > 0) {
    weights.rope = rope_table(config.rope, extent.max_tokens);
  }

  const PackedCache cache(files.identity);
  const auto load_layer = [&](std::size_t index) {
    try {
      const TensorMap packed =
          packed_layer(projections[index], static_cast<int>(index) + 1, extent.precision, cache, kernels);
      for (std::size_t i = 0; i < kLinears.size(); ++i) {
        weights.layers[index].*kLinears[i] =
            Linear(projections[index][i], extent.precision, under_prefix(packed, prefix_of(i)));
      }
    } catch (const Error& error) {
      fail("{}: {}; restore the model's own files", files.folder, error.what());
    }
  };
  // Layers load in rounds, because progress is reported from the caller's thread.
  for (std::size_t done = 0; done < projections.size();) {
    const std::size_t round = std::min(pool.threads(), projections.size() - done);
    pool.for_each(round, [&](std::size_t i) { load_layer(done + i); });
    done += round;
    if (progress) progress({"loading layers", done, projections.size()});
  }
  return weights;
}

}  // namespace turnout::inference::engine
