#include "routing/training/llm_training.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "routing/format/route_details.h"
#include "routing/router/llm_cards.h"
#include "routing/router/llm_method.h"
#include "routing/router/state.h"
#include "routing/training/training_set.h"

namespace turnout::routing {
namespace {

void refuse_unusable(const TrainOptions& options) {
  if (options.layers || options.max_tokens)
    fail<UsageError>("the method llm runs no model here; leave out the limits on layers and tokens");
  if (options.harness_tags)
    fail<UsageError>("the method llm keeps no harness tags of its own; give them when routing");
  if (options.max_error || !options.validation.empty())
    fail<UsageError>(
        "the method llm has no confidence to calibrate; leave out the error budget and validation");
}

void add_llm_advice(const LlmManifest& manifest, Router::State& state) {
  const auto undescribed = std::ranges::count(manifest.cards, "", &RouteCard::description);
  if (undescribed > 0) {
    state.info.advice.push_back(
        fmt::format("the LLM sees only a name and a few examples for {} of the {} routes; describe them",
                    undescribed, state.info.routes.size()));
  }
  if (std::ranges::max(manifest.min_confidence) > 0)
    state.info.advice.emplace_back(
        "an LLM gives no confidence, so a route that demands one is always ambiguous");
}

}  // namespace

Router make_llm_router(std::span<const Example> examples, const TrainOptions& options) {
  refuse_unusable(options);
  const TrainingSet set(examples, options.routes);
  const ExampleStore store = set.to_store();
  LlmManifest manifest{{}, CardMaker(store, set.routes).cards(), min_confidences(set.details)};
  RouterInfo& info = manifest.info;
  info.method = kLlmMethod;
  info.settings = options.settings;
  name_model(options.model, std::string(info.settings["model"]), info.settings);
  info.routes = set.routes;
  info.details = set.details;
  for (const Example& example : examples) ++(example.route ? info.examples : info.negatives);

  Router::State state = llm_state(manifest, store, {.url = info.settings["url"]});
  add_llm_advice(manifest, state);
  return Router::State::to_router(std::move(state));
}

}  // namespace turnout::routing
