#include "router/training.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "heads/methods.h"
#include "router/distractions.h"
#include "router/feature_stream.h"
#include "router/router_file.h"
#include "router/staging.h"
#include "router/training_set.h"
#include "router/wording.h"

namespace turnout {
namespace {

constexpr std::string_view kDefaultMethod = "turnout";
constexpr int kDefaultMaxTokens = 256;

// Our own method's way of reading. Spelling and courtesies are for prose, which is what encoders are used
// for.
void adapt_to_turnout(const Settings& settings, TrainingSet& set, Router::State& state) {
  const Model& model = state.loaded->model;
  InputRecipe& recipe = state.recipe;
  const bool decoder = model.config.shape.decoder;
  recipe.reads_tail = true;
  recipe.tries_ends = !decoder;
  if (decoder) {
    // A fixed first token takes the attention sink, and stays out of the mean.
    if (recipe.prefix.empty() && recipe.max_tokens > recipe.suffix.size() + 1)
      recipe.prefix = {model.config.start_token.value_or(0)};
    recipe.pool_affixes = false;
  }
  recipe.drops_courtesies = flag_setting(settings, "courtesies").value_or(!decoder);

  auto lexicon = std::make_shared<Lexicon>();
  for (const TrainingSet::Row& row : set.rows) {
    const Ends ends = ends_of(recipe, text_of(row.example->request));
    lexicon->add(ends.head);
    lexicon->add(ends.tail);
  }
  for (std::size_t route = 0; route < set.routes.size(); ++route) {
    if (auto words = name_as_words(set.routes[route], model.tokenizer, *lexicon))
      set.add_text(*std::move(words), route, Origin::kName);
  }
  for (const TrainingSet::Row& row : set.rows) {
    if (row.origin == Origin::kName) lexicon->add(text_of(row.example->request));
  }
  if (flag_setting(settings, "spelling").value_or(!decoder)) recipe.spelling = std::move(lexicon);
  state.info.settings = {{"courtesies", recipe.drops_courtesies ? "true" : "false"},
                         {"spelling", recipe.spelling ? "true" : "false"}};
}

Reading read_example(const Router::State& state, const Example& example) {
  Reading reading = read_text(state.loaded->model.tokenizer, state.recipe, text_of(example.request));
  if (reading.empty)
    fail("{}: the example has no text to read; write some, or remove the row", place_of(example));
  return reading;
}

std::vector<Prompt> read_rows(const TrainingSet& set, Router::State& state) {
  std::vector<Prompt> prompts;
  for (const TrainingSet::Row& row : set.rows) {
    Reading reading = read_example(state, *row.example);
    if (row.origin == Origin::kExample)
      ++(row.route == kNoRoute ? state.info.negatives : state.info.examples);
    if (reading.truncated) ++state.info.truncated;
    prompts.push_back(std::move(reading.prompt));
  }
  return prompts;
}

// Shows the fitter some rows both bare and amid chatter that the recipe leaves in.
void add_distractions(const TrainingSet& set, std::span<const Prompt> prompts, const Router::State& state,
                      Fitter& fitter, const ProgressCallback& progress) {
  constexpr std::size_t kFewest = 48;
  constexpr std::size_t kMost = 272;
  InputRecipe keeps_all = state.recipe;
  keeps_all.drops_courtesies = false;
  keeps_all.spelling = nullptr;
  std::vector<Prompt> pairs;
  for (std::size_t variant = 0; variant < std::clamp(prompts.size(), kFewest, kMost); ++variant) {
    const std::size_t row = variant % prompts.size();
    const std::string_view text = ends_of(state.recipe, text_of(set.rows[row].example->request)).head;
    Reading distracted =
        read_text(state.loaded->model.tokenizer, keeps_all, with_distractions(text, variant));
    if (distracted.truncated) continue;  // words of the text itself would have gone
    pairs.push_back(prompts[row]);
    pairs.push_back(std::move(distracted.prompt));
  }
  std::vector<float> bare;
  stream_features(state, pairs, fitter.taps(), "reading variations", progress,
                  [&](std::size_t first, std::span<const Features> batch) {
                    for (std::size_t i = 0; i < batch.size(); ++i) {
                      if ((first + i) % 2 == 0) {
                        bare.assign(batch[i].values.begin(), batch[i].values.end());
                      } else {
                        fitter.add_distraction({bare}, batch[i]);
                      }
                    }
                  });
}

struct Validation {
  std::vector<Prompt> prompts;
  std::vector<std::size_t> routes;
};

// Real traffic repeats itself, and a repeat is no further evidence.
Validation read_validation(std::span<const Example> examples, const TrainingSet& set,
                           const Router::State& state) {
  std::map<std::pair<std::vector<TokenId>, std::size_t>, Prompt> distinct;
  for (const Example& example : examples) {
    const std::size_t route = set.route_of(example);
    const Prompt prompt = read_example(state, example).prompt;
    distinct.try_emplace({prompt.ids, route}, prompt);
  }
  Validation validation;
  for (auto& [key, prompt] : distinct) {
    validation.routes.push_back(key.second);
    validation.prompts.push_back(std::move(prompt));
  }
  return validation;
}

std::vector<std::vector<HeldOut>> score_validation(const Fit& fit, const Validation& validation,
                                                   const Router::State& state,
                                                   const ProgressCallback& progress) {
  std::vector<std::vector<HeldOut>> views;
  for (const FittedHead& fitted : fit.stages) {
    std::vector<HeldOut>& view = views.emplace_back(validation.prompts.size());
    stream_features(state, validation.prompts, fitted.head->taps(), "validating", progress,
                    [&](std::size_t first, std::span<const Features> batch) {
                      state.loaded->pool.for_each(batch.size(), [&](std::size_t i) {
                        view[first + i] = {validation.routes[first + i], fitted.head->score(batch[i])};
                      });
                    });
  }
  return views;
}

void add_advice(const TrainingSet& set, const TrainOptions& options, Router::State& state) {
  std::vector<std::string>& advice = state.info.advice;
  if (auto sentence = model_advice(set, state.loaded->model)) advice.push_back(*std::move(sentence));
  if (state.stages.back().calibration.scope_floor > 0) {
    advice.emplace_back(
        "this method calls no text out of scope unless it is trained with rows labelled null");
  }
  if (const std::size_t seen = state.examples.count_of(options.validation); seen > 0) {
    advice.push_back(fmt::format(
        "the training data has {} of the validation examples too, which flatters the figures", seen));
  }
}

}  // namespace

std::shared_ptr<Router::State> train_router(std::span<const Example> examples, const TrainOptions& options,
                                            const Runtime& runtime) {
  const Method& method =
      find_method(options.method.empty() ? kDefaultMethod : options.method, options.settings);
  const bool budget_is_a_share = !options.max_error || (*options.max_error > 0 && *options.max_error < 1);
  if (!budget_is_a_share)
    fail<UsageError>("the largest error must lie between 0 and 1, not {}", *options.max_error);
  TrainingSet set(examples, options.routes);
  const ProgressCallback& progress = runtime.progress;

  const auto loaded = std::make_shared<LoadedModel>(
      Model::open(options.model.empty() ? method.default_model : options.model, progress), runtime.threads);
  auto state = std::make_shared<Router::State>();
  state->loaded = loaded;
  const Model& model = state->loaded->model;
  model.check_layer(options.layers);
  const std::unique_ptr<Fitter> fitter =
      method.make_fitter({model.config.shape, options.layers, options.settings, set.routes.size(),
                          state->loaded->pool, progress, options.early_exit});
  state->recipe = plain_recipe(model.tokenizer, model.token_limit(options.max_tokens, kDefaultMaxTokens));
  if (!method.from_paper) adapt_to_turnout(options.settings, set, *state);

  RouterInfo& info = state->info;
  info.method = method.name;
  info.model = model.files.identity.id;
  info.precision = options.precision;
  info.max_tokens = static_cast<int>(state->recipe.max_tokens);
  info.routes = set.routes;
  state->thresholds.route_confidence = set.min_confidence;
  const std::vector<Prompt> prompts = read_rows(set, *state);
  const Validation validation = read_validation(options.validation, set, *state);

  const int layers_read = deepest_layer(fitter->taps());
  loaded->start_engine(state->extent(layers_read), progress);
  stream_features(*state, prompts, fitter->taps(), "reading examples", progress,
                  [&](std::size_t first, std::span<const Features> batch) {
                    std::vector<FitRow> rows(batch.size());
                    for (std::size_t i = 0; i < batch.size(); ++i) {
                      const TrainingSet::Row& row = set.rows[first + i];
                      rows[i] = {batch[i], row.route, row.fold, row.group};
                    }
                    fitter->add(rows);
                  });
  if (state->recipe.drops_courtesies) add_distractions(set, prompts, *state, *fitter, progress);
  const Fit fit = fitter->finish();
  set_stages(fit, score_validation(fit, validation, *state, progress), options, *state);

  info.settings.insert(fit.settings.begin(), fit.settings.end());
  info.layers = deepest_layer(state->stages.back().head->taps());
  if (info.layers < layers_read) loaded->start_engine(state->extent(info.layers), {});
  state->examples = ExampleStore(set);
  info.version = version_of(*state);
  add_advice(set, options, *state);
  return state;
}

}  // namespace turnout
