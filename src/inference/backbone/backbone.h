#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "inference/backbone/tap.h"
#include "inference/tokenizer/tokenizer.h"
#include "turnout/runtime.h"

namespace turnout::inference {

// What the model reads. Taps pool the tokens from pool_begin up to pool_end, of which there is at least one.
struct Prompt {
  std::vector<TokenId> ids;
  std::size_t pool_begin = 0;
  std::size_t pool_end = 0;

  Features features(std::span<const float> values) const {
    return {values, pool_end - pool_begin, std::span(ids).subspan(pool_begin, pool_end - pool_begin)};
  }
};

// Fails unless every id lies within the vocabulary.
void check_token_ids(std::span<const TokenId> ids, std::size_t vocabulary);

// The taps that each stage of a router wants. No stage ends at an earlier layer than the one before it.
using TapStages = std::vector<std::vector<Tap>>;

// The router's side of the exchange with a backbone.
class TapConsumer {
 public:
  enum class Reply { kDecided, kMore };

  virtual ~TapConsumer() = default;

  virtual const TapStages& stages() const = 0;

  // Each prompt is offered its stages in order until it is decided or they run out. Calls for different
  // prompts may come from different threads at once. `features` lasts until the call returns.
  virtual Reply offer(std::size_t prompt, std::size_t stage, const Features& features) = 0;
};

// How much of a model to load, and how.
struct Extent {
  int layers = 0;
  std::size_t max_tokens = 0;
  Precision precision = Precision::kInt8;
};

// Runs a frozen model over prompts, no deeper than each one needs. Thread-safe.
class Backbone {
 public:
  virtual ~Backbone() = default;

  virtual const ModelShape& shape() const = 0;

  // A prompt's features do not depend on the others, or on the number of threads.
  virtual void run(std::span<const Prompt> prompts, TapConsumer& consumer) const = 0;

  // The checkpoint's tensors that the loaded layers need, for a bundle. Throws a UsageError if an external
  // engine has them.
  virtual const TensorMap& tensors_in_use() const = 0;
};

// Returns the features of all prompts at once, as [prompts][feature_size(taps)].
std::vector<float> extract_features(const Backbone& backbone, std::span<const Prompt> prompts,
                                    std::vector<Tap> taps);

}  // namespace turnout::inference
