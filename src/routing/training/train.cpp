// The public ways to train a router from a user's examples.
#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/provenance.h"
#include "routing/format/route_details.h"
#include "routing/router/llm_cards.h"
#include "routing/router/llm_method.h"
#include "routing/training/fitting.h"
#include "routing/training/gate.h"
#include "routing/training/model_choice.h"
#include "routing/training/outcome_training.h"
#include "routing/training/training.h"
#include "turnout/activations.h"

namespace turnout::routing {
namespace {

void refuse_unusable(const TrainOptions& options) {
  if (options.layers || options.max_tokens)
    fail<UsageError>("the method llm runs no model here; leave out the limits on layers and tokens");
  if (options.harness_tags)
    fail<UsageError>("the method llm keeps no harness tags of its own; give them when routing");
  if (!options.traffic.empty())
    fail<UsageError>("the method llm cannot learn from unlabelled requests; use the default one");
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

// Makes a router of the method "llm" from the routes' descriptions and examples. It calls no LLM.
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

// Examples that were exported from a router bring their histories along. Returns nothing if none has one.
std::optional<FitRows> rows_with_histories(std::span<const Example> examples, const TrainOptions& options) {
  std::vector<ExampleStore::Identity> identities;
  identities.reserve(examples.size());
  for (const Example& example : examples) identities.push_back({std::ssize(identities), history_of(example)});
  const auto has_history = [](const auto& row) { return row.history.learned || row.history.time != 0; };
  if (std::ranges::none_of(identities, has_history)) return std::nullopt;
  // The papers' methods cannot look examples up, so they fit on all of them.
  if (find_method(options.method, options.settings).from_paper)
    return arrange(examples, identities, [](const History&) { return false; });
  return arrange(examples, identities, is_correction);
}

Router train_router(std::span<const Example> examples, const TrainOptions& options, const Runtime& runtime,
                    const std::function<inference::Model(std::string_view)>& open_model) {
  if (asks_for_outcomes(examples, options)) return train_on_outcomes(examples, options, runtime, open_model);
  const std::optional<FitRows> rows = rows_with_histories(examples, options);
  std::shared_ptr<inference::LoadedModel> loaded;
  const auto open = [&](std::string_view name) {
    return loaded = std::make_shared<inference::LoadedModel>(open_model(name), runtime.threads);
  };
  Training training(rows ? rows->to_fit() : examples, options, open, runtime.progress);
  loaded->load(training.extent(), runtime.progress);
  Router fitted = training.finish(*loaded->backbone);
  if (const int layers = fitted.info().layers; layers < training.extent().layers)
    loaded->load(Router::State::of(fitted).extent(layers), {});
  if (!rows) return fitted;

  Router::State state = with_remaining_rows(fitted, *rows, std::ssize(examples), runtime.progress);
  if (auto fault = budget_broken_by_corrections(Router::State::to_router(state), options.validation,
                                                runtime.progress)) {
    state.info.budget->promised = false;
    state.info.advice.push_back(*std::move(fault));
  }
  return Router::State::to_router(std::move(state));
}

Router train_on_named_model(std::span<const Example> examples, const TrainOptions& options,
                            const Runtime& runtime) {
  return train_router(examples, options, runtime, [&](std::string_view name) {
    return inference::Model::open(name, runtime.progress, runtime.threads);
  });
}

Router train_on_chosen_model(std::span<const Example> examples, TrainOptions options,
                             const Runtime& runtime) {
  ModelChoice choice = choose_model(examples, options, runtime);
  options.model = choice.model;
  Router::State state =
      Router::State::of(choice.router ? *choice.router : train_on_named_model(examples, options, runtime));
  state.info.model_choice = std::move(choice.explanation);
  return Router::State::to_router(std::move(state));
}

}  // namespace
}  // namespace turnout::routing

namespace turnout {

Router Router::train(std::span<const Example> examples, const TrainOptions& options, const Runtime& runtime) {
  if (routing::asks_for_outcomes(examples, options))
    return routing::train_on_named_model(examples, options, runtime);
  if (options.method == kLlmMethod) return routing::make_llm_router(examples, options);
  if (routing::leaves_model_open(options)) return routing::train_on_chosen_model(examples, options, runtime);
  return routing::train_on_named_model(examples, options, runtime);
}

Router train_on(std::shared_ptr<const ExternalBackbone> backbone, std::span<const Example> examples,
                const TrainOptions& options, const Runtime& runtime) {
  if (options.method == kLlmMethod) fail<UsageError>("the method llm runs on no backbone; choose another");
  if (!options.model.empty())
    fail<UsageError>("the backbone has its own model; leave out '{}'", excerpt(options.model));
  if (!backbone) fail<UsageError>("the backbone is null; give one");
  return routing::train_router(examples, options, runtime, [&](std::string_view /*name*/) {
    return inference::Model::from_external(backbone);
  });
}

}  // namespace turnout
