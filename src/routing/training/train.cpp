// The public ways to train a router from a user's examples.
#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/provenance.h"
#include "routing/training/fitting.h"
#include "routing/training/gate.h"
#include "routing/training/llm_training.h"
#include "routing/training/training.h"
#include "turnout/activations.h"

namespace turnout::routing {
namespace {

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

}  // namespace
}  // namespace turnout::routing

namespace turnout {

Router Router::train(std::span<const Example> examples, const TrainOptions& options, const Runtime& runtime) {
  if (options.method == kLlmMethod) return routing::make_llm_router(examples, options);
  return routing::train_router(examples, options, runtime, [&](std::string_view name) {
    return inference::Model::open(name, runtime.progress, runtime.threads);
  });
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
