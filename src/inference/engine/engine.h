#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "inference/backbone/backbone.h"
#include "inference/engine/weights.h"
#include "inference/kernels/dispatch.h"

namespace turnout::inference::engine {

class Pass;

// Our prefill-only backbone for the CPU.
class Engine final : public Backbone {
 public:
  // `extent` lies within the config's shape. `pool` outlives the engine.
  Engine(const ModelFiles& files, const Config& config, const Extent& extent, ThreadPool& pool,
         const ProgressCallback& progress = {}, const kernels::Kernels& kernels = kernels::active());
  ~Engine() override;

  const ModelShape& shape() const override { return weights_.config.shape; }
  void run(std::span<const Prompt> prompts, TapConsumer& consumer) const override;
  const TensorMap& tensors_in_use() const override;

 private:
  void check(const Prompt& prompt) const;
  std::unique_ptr<Pass> borrow_pass() const;
  void return_pass(std::unique_ptr<Pass> pass) const;

  const kernels::Kernels& kernels_;
  ThreadPool& pool_;
  Weights weights_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Pass>> idle_passes_;
};

}  // namespace turnout::inference::engine
