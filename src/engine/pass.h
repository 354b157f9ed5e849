#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "engine/tap_plan.h"
#include "engine/weights.h"
#include "features/backbone.h"
#include "features/pooling.h"
#include "kernels/buffer.h"

namespace turnout::engine {

// Takes a pack of prompts through the layers, their tokens stacked as rows without padding. It owns the
// scratch memory, so one thread uses it at a time and reuses it for later packs.
class Pass {
 public:
  Pass(const Weights& weights, const kernels::Kernels& kernels, ThreadPool& pool)
      : weights_(weights), config_(weights.config), kernels_(kernels), pool_(pool) {}

  // The consumer knows the pack's prompts by their index plus `first_index`.
  void run(std::span<const Prompt> prompts, std::size_t first_index, const TapPlan& plan,
           TapConsumer& consumer);

 private:
  struct Member {
    const Prompt* prompt;
    std::size_t index;
    std::size_t first_row;
    float* features;
  };

  void start(std::span<const Prompt> prompts, std::size_t first_index);
  void offer(std::size_t stage, TapConsumer& consumer);

  void embed();
  void encoder_layer(const Layer& layer);
  void decoder_layer(const Layer& layer);
  void turn_heads(const Layer& layer);
  void attend(const Linear& query_key_value);

  template <typename Task>
  void for_rows(const Task& task);
  // Calls finish_row(row) to complete each row of `input`, multiplies into `out`, and pools the taps on the
  // result.
  template <typename Task>
  void project(const Linear& linear, const float* input, kernels::Buffer<float>& out, const Task& finish_row,
               std::span<const std::size_t> refined = {});
  void tap_projections(const Linear& linear, const float* input, const float* output);
  void tap_hidden();

  std::size_t width() const { return config_.shape.width(Site::kHidden); }
  float* hidden(std::size_t row) { return hidden_.data() + row * padded(width()); }
  const float* update(std::size_t row) const { return update_.data() + row * padded(width()); }

  const Weights& weights_;
  const Config& config_;
  const kernels::Kernels& kernels_;
  ThreadPool& pool_;

  const TapPlan* plan_ = nullptr;
  int layer_ = 0;
  std::size_t rows_ = 0;
  std::vector<Member> members_;  // those not yet decided
  std::vector<std::size_t> first_rows_;

  // Each is [rows][padded width]. Nothing but zeros is ever written to the padding.
  kernels::Buffer<float> hidden_, normed_, query_key_value_, attended_, update_, expanded_, activated_;
  kernels::Buffer<kernels::ActivationBlock> blocks_;
  kernels::Buffer<kernels::RowScale> scales_;
  kernels::Buffer<float> features_;
};

}  // namespace turnout::engine
