#include "routing/router/view.h"

#include <algorithm>
#include <utility>

#include "routing/router/state.h"

namespace turnout::routing {

const ExampleStore& examples_of(const Router& router) {
  return Router::State::of(router).examples;
}

const InputRecipe& recipe_of(const Router& router) {
  return Router::State::of(router).recipe;
}

const Classifier& classifier_of(const Router& router) {
  return Router::State::of(router).classifier;
}

std::span<const Stage> stages_of(const Router& router) {
  return Router::State::of(router).classifier.stages;
}

const inference::LoadedModel* model_of(const Router& router) {
  return Router::State::of(router).classifier.loaded.get();
}

const std::optional<inference::BackboneRecord>& outside_engine_of(const Router& router) {
  return Router::State::of(router).made_outside;
}

std::size_t route_index(const RouterInfo& info, std::string_view name) {
  const auto found = std::lower_bound(info.routes.begin(), info.routes.end(), name);
  return found != info.routes.end() && *found == name ? found - info.routes.begin() : kNoRoute;
}

bool keeps_rows(const Router& router) {
  return Router::State::of(router).keeps_rows();
}

bool needs_validation(const Router& router) {
  return Router::State::of(router).trained_with.validation;
}

bool same_router(const Router& a, const Router& b) {
  return &Router::State::of(a) == &Router::State::of(b);
}

void require_llm_url(const Router& router) {
  const Router::State& state = Router::State::of(router);
  state.method->check_can_route(state);
}

std::vector<Decision> route_all(const Router& router, std::span<const Example> examples,
                                const RouteOptions& options, const ProgressCallback& progress) {
  // Batches are cut by bytes so that progress comes about as often for long texts as for short ones.
  constexpr std::size_t kBatchBytes = std::size_t{32} << 10;
  constexpr std::size_t kMinBatch = 16;
  std::vector<Decision> decisions;
  std::vector<Request> batch;
  std::size_t bytes = 0;
  for (const Example& example : examples) {
    batch.push_back(example.request);
    for (const Message& message : example.request.messages) bytes += message.content.size();
    if ((bytes < kBatchBytes || batch.size() < kMinBatch) && &example != &examples.back()) continue;
    for (Decision& decision : router.route_batch(batch, options)) decisions.push_back(std::move(decision));
    if (progress) progress({"routing", decisions.size(), examples.size()});
    batch.clear();
    bytes = 0;
  }
  return decisions;
}

}  // namespace turnout::routing
