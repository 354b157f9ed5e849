#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "inference/backbone/backbone.h"
#include "inference/backbone/pooling.h"
#include "inference/engine/tap_plan.h"
#include "inference/engine/weights.h"
#include "inference/kernels/buffer.h"

namespace turnout::inference::engine {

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
  struct Sequence {
    const Prompt* prompt;
    std::size_t index;
    std::size_t first_row;
    float* features;

    std::size_t first_pooled() const { return first_row + prompt->pool_begin; }
  };
  // A tap on the current matrix product.
  struct Tapped {
    const Linear::Part* part;
    Pooling pooling;
    bool normalised;
    std::size_t offset;  // in a prompt's features
    std::size_t rows;    // where its rows start in tap_scales_ and tap_norms_
  };

  void start(std::span<const Prompt> prompts, std::size_t first_index);
  void offer(std::size_t stage, TapConsumer& consumer);

  void embed();
  void run_layer(const Layer& layer);
  void normalise(const Norm& norm, const float* row, float* out) const;
  void apply_rope(const Layer& layer);
  void attend(const Linear& query_key_value);
  void activate_and_project(const Linear& down);

  template <typename Task>
  void for_rows(const Task& task) {
    pool_.for_ranges(rows_, (rows_ + pool_.threads() - 1) / pool_.threads(),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t row = begin; row < end; ++row) task(row);
                     });
  }
  // Calls finish_row(row) to complete each row of `input`, multiplies into `out`, and pools the taps on the
  // result.
  template <typename Task>
  void project(const Linear& linear, const float* input, kernels::Buffer<float>& out, const Task& finish_row,
               std::span<const std::size_t> refined = {});
  void tap_hidden();
  // The taps of one product, in the order in which project() calls them.
  void find_taps(const Linear& linear);
  void tap_input(const Linear& linear, const float* input, std::size_t row);
  void tap_columns(const Linear& linear, const float* output, std::size_t begin, std::size_t end);
  void tap_rows(const Linear& linear, const float* output);
  void measure_row(const Linear& linear, const float* output, std::size_t row);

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
  std::vector<Sequence> sequences_;  // those not yet decided
  std::vector<std::size_t> sink_rows_;

  // Each is [rows][padded width]. Nothing but zeros is ever written to the padding.
  kernels::Buffer<float> hidden_, normed_, query_key_value_, attended_, update_, expanded_, activated_;
  kernels::Buffer<kernels::ActivationBlock> blocks_;
  kernels::Buffer<kernels::RowScale> scales_;
  kernels::Buffer<float> features_;
  std::vector<Tapped> tapped_;
  kernels::Buffer<float> tap_scales_;
  kernels::Buffer<double> tap_norms_;
};

}  // namespace turnout::inference::engine
