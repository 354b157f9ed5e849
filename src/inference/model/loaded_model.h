#pragma once

#include <memory>
#include <utility>

#include "base/thread_pool.h"
#include "inference/engine/engine.h"
#include "inference/model/model.h"

namespace turnout::inference {

// A model with the threads and the engine that run it. Routers may share one.
struct LoadedModel {
  LoadedModel(Model opened, int threads)
      : identity(opened.files.identity), model(std::move(opened)), pool(threads) {}

  // Loads the model's first layers, in place of any that were loaded. Downloads them if need be, after
  // refusing what would not fit in memory. From then on `identity` is complete.
  void start_engine(const engine::Extent& extent, const ProgressCallback& progress);

  // For a bundle. Throws a UsageError if another engine has the weights.
  const TensorMap& tensors_in_use() const;

  ModelIdentity identity;  // of the model that routers were trained on, even if `model` comes from a bundle
  Model model;
  mutable ThreadPool pool;
  std::unique_ptr<const Backbone> engine;
};

}  // namespace turnout::inference
