#pragma once

#ifndef TURNOUT_ROUTING_INTERNAL
#error "A router's state is private to src/routing; use routing/router/view.h"
#endif

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "inference/model/loaded_model.h"
#include "routing/classifier/cascade.h"
#include "routing/format/example_store.h"
#include "routing/format/lineage.h"
#include "routing/format/manifest.h"
#include "routing/text/recipe.h"
#include "turnout/router.h"

namespace turnout::routing {
struct LlmRouter;
}  // namespace turnout::routing

namespace turnout {

// Cheap to copy, since the large parts are shared.
struct Router::State {
  static const State& of(const Router& router) { return *router.state_; }
  static Router to_router(State state) { return Router(std::make_shared<const State>(std::move(state))); }

  // What an engine must load to run the first `layers` for this router.
  inference::Extent extent(int layers) const { return {layers, recipe.max_tokens, info.precision}; }
  // Whether it is of the default method, which can learn any lesson.
  bool keeps_rows() const { return !stages.empty() && stages.back().head->keeps_rows(); }

  RouterInfo info;
  routing::InputRecipe recipe;
  std::vector<routing::Stage> stages;
  routing::Thresholds thresholds;
  routing::TrainedWith trained_with;
  std::optional<inference::BackboneRecord>
      made_outside;  // if another engine made its features; `loaded` may be a third
  routing::ExampleStore examples;
  std::shared_ptr<const inference::LoadedModel> loaded;
  std::shared_ptr<const routing::LlmRouter>
      llm;  // for the method "llm", which has no recipe, stages or `loaded`
  std::shared_ptr<routing::Lineage> lineage = std::make_shared<routing::Lineage>();
};

}  // namespace turnout
