#pragma once

#include <memory>
#include <utility>

#include "base/thread_pool.h"
#include "inference/model/model.h"

namespace turnout::inference {

// A model with the threads and the backbone that run it. Routers may share one.
struct LoadedModel {
  LoadedModel(Model opened, int threads)
      : model(std::move(opened)), identity(model.backend->files().identity), pool(threads) {}

  // Loads the model's first layers, in place of any that were loaded. From then on `identity` is complete.
  void load(const Extent& extent, const ProgressCallback& progress) {
    backbone.reset();
    backbone = model.backend->make_backbone(extent, pool, progress);
    if (model.backend->files().origin) identity = model.backend->files().identity;
  }

  Model model;
  ModelIdentity identity;  // of the model that routers were trained on, even if `model` comes from a bundle
  mutable ThreadPool pool;
  std::unique_ptr<const Backbone> backbone;
};

}  // namespace turnout::inference
