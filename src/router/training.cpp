#include "router/training.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "heads/methods.h"
#include "router/example_tensors.h"
#include "router/router_file.h"
#include "router/state.h"
#include "router/training_set.h"

namespace turnout {
namespace {

constexpr std::string_view kDefaultMethod = "latentgate";
constexpr std::string_view kDefaultModel = "small";
constexpr int kDefaultMaxTokens = 256;

// A batch is large enough to keep the threads busy, and small enough in features to stream.
constexpr std::size_t kBatchTokensPerThread = 2048;
constexpr std::size_t kBatchBytes = std::size_t{64} << 20;

Prompt read_example(Router::State& state, const Example& example) {
  Reading reading = read_text(state.model.tokenizer, state.recipe, text_of(example.request));
  if (reading.empty)
    fail("{}: the example has no text to read; write some, or remove the row", place_of(example));
  if (reading.truncated) ++state.info.truncated;
  return std::move(reading.prompt);
}

// Calls use(index of the first prompt, features) on successive batches.
template <typename Use>
void stream_features(const Router::State& state, std::span<const Prompt> prompts,
                     const std::vector<Tap>& taps, std::string_view task, const ProgressCallback& progress,
                     const Use& use) {
  const std::size_t size = feature_size(state.engine->shape(), taps);
  const std::size_t most_prompts = std::max<std::size_t>(kBatchBytes / (size * sizeof(float)), 1);
  for (std::size_t first = 0; first < prompts.size();) {
    if (progress) progress({task, first, prompts.size()});
    std::size_t count = 0;
    for (std::size_t tokens = 0; first + count < prompts.size() && count < most_prompts &&
                                 tokens < kBatchTokensPerThread * state.pool.threads();) {
      tokens += prompts[first + count++].ids.size();
    }
    const std::vector<float> values = extract_features(*state.engine, prompts.subspan(first, count), taps);
    std::vector<Features> batch;
    for (std::size_t i = 0; i < count; ++i) {
      const Prompt& prompt = prompts[first + i];
      batch.push_back({std::span(values).subspan(i * size, size), prompt.pool_end - prompt.pool_begin});
    }
    use(first, batch);
    first += count;
  }
  if (progress && !prompts.empty()) progress({task, prompts.size(), prompts.size()});
}

Stage calibrated_stage(const Router::State& state, const FittedHead& fitted, bool fit_temperature,
                       std::span<const Prompt> negatives, const ProgressCallback& progress) {
  Stage stage{fitted.head, {}};
  if (fit_temperature && !fitted.held_out.empty()) {
    stage.calibration.sharpness = fit_sharpness(fitted.held_out);
    stage.calibration.least_confidence = 0.5F;
  }
  std::vector<float> inside;
  inside.reserve(fitted.held_out.size());
  for (const HeldOut& row : fitted.held_out) inside.push_back(row.scores.scope);
  std::vector<float> outside;
  stream_features(state, negatives, fitted.head->taps(), "reading negatives", progress,
                  [&](std::size_t /*first*/, const std::vector<Features>& batch) {
                    for (const Features& features : batch)
                      outside.push_back(fitted.head->score(features).scope);
                  });
  fit_scope(std::move(inside), outside, stage.calibration);
  return stage;
}

std::string_view model_name(const TrainOptions& options, const Method& method) {
  if (!options.model.empty()) return options.model;
  return options.method.empty() ? kDefaultModel : method.default_model;
}

}  // namespace

std::shared_ptr<Router::State> train_router(std::span<const Example> examples, const TrainOptions& options,
                                            const Runtime& runtime) {
  const Method& method =
      find_method(options.method.empty() ? kDefaultMethod : options.method, options.settings);
  const TrainingSet set = arrange_examples(examples);
  const ProgressCallback& progress = runtime.progress;

  auto state = std::make_shared<Router::State>(Model::open(model_name(options, method), progress), runtime);
  const Model& model = state->model;
  model.check_layer(options.layers);
  state->recipe = plain_recipe(model.tokenizer, model.token_limit(options.max_tokens, kDefaultMaxTokens));
  const std::unique_ptr<Fitter> fitter = method.make_fitter(
      {model.config.shape, options.layers, options.settings, set.routes.size(), state->pool, progress});

  RouterInfo& info = state->info;
  info.method = method.name;
  info.model = model.files.identity.id;
  info.precision = options.precision;
  info.max_tokens = static_cast<int>(state->recipe.max_tokens);
  info.routes = set.routes;
  info.examples = set.rows.size();
  info.negatives = set.negatives.size();
  std::vector<Prompt> prompts;
  std::vector<Prompt> negatives;
  prompts.reserve(set.rows.size());
  negatives.reserve(set.negatives.size());
  for (const TrainingSet::Row& row : set.rows) prompts.push_back(read_example(*state, *row.example));
  for (const Example* example : set.negatives) negatives.push_back(read_example(*state, *example));

  const int layers_read = deepest_layer(fitter->taps());
  state->start_engine(layers_read, progress);
  stream_features(*state, prompts, fitter->taps(), "reading examples", progress,
                  [&](std::size_t first, const std::vector<Features>& batch) {
                    std::vector<FitRow> rows;
                    rows.reserve(batch.size());
                    for (std::size_t i = 0; i < batch.size(); ++i)
                      rows.push_back({batch[i], set.rows[first + i].route, set.rows[first + i].fold});
                    fitter->add(rows);
                  });
  const Fit fit = fitter->finish();
  for (const FittedHead& fitted : fit.stages) {
    state->stages.push_back(calibrated_stage(*state, fitted, options.calibrate && !fit.temperature_is_given,
                                             negatives, progress));
  }

  info.settings = fit.settings;
  info.layers = deepest_layer(state->stages.back().head->taps());
  info.held_out = fit.stages.back().held_out.size();
  info.held_out_accuracy = accuracy_of(fit.stages.back().held_out);
  if (info.layers < layers_read) state->start_engine(info.layers, {});
  state->examples = example_tensors(examples, set.routes);
  info.version = version_of(*state);
  return state;
}

}  // namespace turnout
