#pragma once

#include <vector>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "inference/backbone/backbone.h"
#include "inference/engine/config.h"
#include "inference/engine/linear.h"
#include "inference/hub/model_files.h"
#include "turnout/runtime.h"

namespace turnout::inference::engine {

struct Norm {
  std::vector<float> gain;
  std::vector<float> bias;  // empty for an RMS norm
};

struct Layer {
  Linear query_key_value;
  Linear output;
  Linear expand;  // the MLP's up projection, after its gate if it has one
  Linear down;
  Norm attention_norm;
  Norm mlp_norm;
  std::vector<float> query_gain, key_gain;  // of the norm on each head, if there is one
};

struct Weights {
  Config config;
  Extent extent;
  Tensor words;
  std::vector<float> positions;  // if learned: [max_tokens][hidden], token type 0 included
  Norm embedding_norm;
  std::vector<float> rope;         // see positions.h
  std::vector<float> offset_bias;  // MPNet's; see positions.h
  std::vector<Layer> layers;
  TensorMap source;  // the checkpoint's tensors that these were made from
};

Weights load_weights(const ModelFiles& files, const Config& config, const Extent& extent,
                     const kernels::Kernels& kernels, ThreadPool& pool, const ProgressCallback& progress);

}  // namespace turnout::inference::engine
