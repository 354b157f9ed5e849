#pragma once

#include <cstddef>
#include <vector>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "inference/engine/config.h"
#include "inference/engine/linear.h"
#include "inference/hub/model_files.h"
#include "turnout/runtime.h"

namespace turnout::inference::engine {

// How much of a model to load, and how.
struct Extent {
  int layers = 0;
  std::size_t max_tokens = 0;
  Precision precision = Precision::kInt8;
};

struct Norm {
  std::vector<float> gain;
  std::vector<float> bias;  // empty for a decoder's RMS norm
};

struct Layer {
  Linear query_key_value;
  Linear output;
  Linear expand;  // an encoder's up; a decoder's gate and up
  Linear down;
  Norm attention_norm;  // after the attention in an encoder, before it in a decoder; the next likewise
  Norm mlp_norm;
  std::vector<float> query_gain, key_gain;  // of the norm on each head, if there is one
};

struct Weights {
  Config config;
  Extent extent;
  Tensor words;
  std::vector<float> positions;  // encoders: [max_tokens][hidden], token type 0 included
  Norm embedding_norm;
  std::vector<float> rope;         // decoders; see positions.h
  std::vector<float> offset_bias;  // MPNet
  std::vector<Layer> layers;
  TensorMap source;  // the checkpoint's tensors that these were made from
};

Weights load_weights(const ModelFiles& files, const Config& config, const Extent& extent,
                     const kernels::Kernels& kernels, ThreadPool& pool, const ProgressCallback& progress);

}  // namespace turnout::inference::engine
