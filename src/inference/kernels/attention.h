#pragma once

#include <cstddef>

#include "inference/kernels/kernels.h"

namespace turnout::inference::kernels {

// One head of one prompt. Queries, keys and values are [tokens][head_size], with rows `stride` floats apart.
struct AttentionHead {
  const float* queries;
  const float* keys;
  const float* values;
  std::size_t stride;
  std::size_t tokens;
  std::size_t head_size;
  bool causal;
  // Null, or what to add to a score, indexed by the query's position minus the key's, which may be negative.
  const float* offset_bias;
  float* out;
  std::size_t out_stride;
};

// out = softmax(queries keys^T / sqrt(head_size) + bias) values
void attend(const Kernels& kernels, const AttentionHead& head);

}  // namespace turnout::inference::kernels
