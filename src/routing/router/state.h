#pragma once

#ifndef TURNOUT_ROUTING_INTERNAL
#error "A router's state is private to src/routing; use routing/router/view.h"
#endif

#include <memory>
#include <optional>
#include <utility>

#include "routing/classifier/classifier.h"
#include "routing/format/carry_over.h"
#include "routing/format/example_store.h"
#include "routing/format/manifest.h"
#include "routing/router/method.h"
#include "routing/text/recipe.h"
#include "turnout/router.h"

namespace turnout {

// Cheap to copy, since the large parts are shared.
struct Router::State {
  static const State& of(const Router& router) { return *router.state_; }
  static Router to_router(State state) { return Router(std::make_shared<const State>(std::move(state))); }

  // What an engine must load to run the first `layers` for this router.
  inference::Extent extent(int layers) const { return {layers, recipe.max_tokens, info.precision}; }
  // Whether it is of the default method, which can learn any lesson.
  bool keeps_rows() const {
    return !classifier.stages.empty() && classifier.stages.back().head->keeps_rows();
  }

  RouterInfo info;
  routing::InputRecipe recipe;
  routing::Classifier classifier;  // without a model or stages for the method "llm"
  routing::TrainedWith trained_with;
  // Set if another engine made its features. The classifier may now run on a third.
  std::optional<inference::BackboneRecord> made_outside;
  routing::ExampleStore examples;
  // By route, in a router that was made for a request's own: whether nothing but its description is known.
  std::vector<bool> is_only_described{};
  std::shared_ptr<const routing::RoutingMethod> method = std::make_shared<routing::ClassifierMethod>();
  std::shared_ptr<routing::Lineage> lineage = std::make_shared<routing::Lineage>();
  std::shared_ptr<routing::OwnRoutesCache> own_routes = std::make_shared<routing::OwnRoutesCache>();
};

}  // namespace turnout
