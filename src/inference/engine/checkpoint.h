#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/tensor.h"
#include "inference/engine/config.h"
#include "inference/hub/model_files.h"

namespace turnout::inference::engine {

// Where a family keeps its tensors, without ".weight" or ".bias". What it lacks is empty.
struct TensorNames {
  std::string_view wrapper;  // the prefix that a checkpoint with a task head adds
  std::string_view words, positions{}, token_types{}, embedding_norm{}, offset_bias{};
  std::string_view layer;  // followed by the layer's number from 0
  // Sites with the same name are one tensor, stacked in the order of the sites.
  std::array<std::string_view, kSiteCount> projections;
  std::string_view attention_norm, mlp_norm, query_norm{}, key_norm{};
};

TensorNames tensor_names(Family family);

// A model's tensors by their role, checked against the config. Looking one up reads none of its bytes.
class Checkpoint {
 public:
  Checkpoint(const ModelFiles& files, Family family) : files_(files), names_(tensor_names(family)) {}

  const TensorNames& names() const { return names_; }
  // Returns "encoder.layer.0.PART" for layer 1.
  std::string in_layer(int layer, std::string_view part) const;

  Tensor weight(std::string_view module, const Shape& shape) {
    return find(module, "weight", "gamma", shape);
  }
  Tensor bias(std::string_view module, const Shape& shape) { return find(module, "bias", "beta", shape); }

  // All that was looked up, under the model's own names.
  const TensorMap& used() const { return used_; }

 private:
  // Early BERT checkpoints give a norm's parameters their `old_suffix`.
  Tensor find(std::string_view module, std::string_view suffix, std::string_view old_suffix,
              const Shape& shape);

  const ModelFiles& files_;
  TensorNames names_;
  TensorMap used_;
};

}  // namespace turnout::inference::engine
