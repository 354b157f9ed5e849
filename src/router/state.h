#pragma once

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "engine/engine.h"
#include "features/recipe.h"
#include "router/cascade.h"
#include "router/example_store.h"
#include "router/model.h"
#include "turnout/router.h"

namespace turnout {

struct Router::State {
  State(Model opened, const Runtime& runtime)
      : identity(opened.files.identity), model(std::move(opened)), pool(runtime.threads) {}

  // Loads the model's first `layers`, at the precision in `info` and for the recipe's token limit.
  void start_engine(int layers, const ProgressCallback& progress);

  RouterInfo info;
  InputRecipe recipe;
  std::vector<Stage> stages;
  Thresholds thresholds;
  ExampleStore examples;

  ModelIdentity identity;  // of the model that it was trained on, even if `model` comes from a bundle
  Model model;
  mutable ThreadPool pool;
  std::unique_ptr<const engine::Engine> engine;
};

}  // namespace turnout
