#include "routing/training/outcome_training.h"

#include <algorithm>

#include "base/fail.h"
#include "base/phrases.h"
#include "base/random.h"
#include "base/utf8.h"
#include "inference/backbone/feature_stream.h"
#include "routing/format/route_details.h"
#include "routing/outcomes/outcome_fitter.h"
#include "routing/router/outcome_method.h"
#include "routing/router/view.h"
#include "routing/text/near_copies.h"
#include "routing/training/recipes.h"
#include "routing/training/vocabulary_checks.h"

namespace turnout::routing {
namespace {

constexpr double kDefaultQuality = 0.98;
// Prompts for LLMs are long, and the larger encoder would take tens of milliseconds over one.
constexpr std::string_view kModelForOutcomes = "small";

void check_outcome_options(const TrainOptions& options) {
  check_quality(options.quality.value_or(kDefaultQuality));
  if (!options.method.empty() && options.method != kOutcomesMethod)
    fail<UsageError>("the method {} needs labels, and the data has outcomes; leave the method out",
                     excerpt(options.method));
  if (options.max_error || !options.validation.empty() || !options.traffic.empty() || !options.calibrate) {
    fail<UsageError>(
        "a router of outcomes sets its dial on its own data; leave out the error budget, validation, traffic "
        "and calibration");
  }
  for (const auto& [key, value] : options.settings) {
    if (key != "prompt")
      fail<UsageError>("a router of outcomes has no setting '{}'; it has only prompt", excerpt(key));
  }
}

bool has_a_cost(const OutcomeTable& table, std::size_t model) {
  return std::ranges::any_of(
      table.rows, [model](const OutcomeTable::Row& row) { return row.cells[model].cost.has_value(); });
}

[[noreturn]] void refuse_model_without_cost(std::span<const Example> examples, const std::string& model) {
  const auto first = std::ranges::find_if(examples, [&](const Example& example) {
    return std::ranges::count(example.outcomes, model, &ModelOutcome::model) > 0;
  });
  fail("{}: no call of '{}' has a cost; give one under the name 'cost', or 0 if the model is free",
       place_of(*first), excerpt(model));
}

// A model that has no cost is left out if it has too few outcomes to be chosen anyway, and a choice remains.
OutcomeTable table_to_train_on(std::span<const Example> examples, std::vector<std::string>& left_out) {
  OutcomeTable table(examples);
  if (table.models.size() < 2) {
    fail("{}only '{}' has outcomes, so there is nothing to choose; add some calls of another model",
         examples[0].file.empty() ? "" : examples[0].file + ": ", excerpt(table.models[0]));
  }
  std::vector<std::string> priced;
  for (std::size_t model = 0; model < table.models.size(); ++model) {
    if (has_a_cost(table, model)) {
      priced.push_back(table.models[model]);
    } else if (table.count(model) < kMinOutcomes) {
      left_out.push_back(table.models[model]);
    } else {
      refuse_model_without_cost(examples, table.models[model]);
    }
  }
  if (left_out.empty()) return table;
  if (priced.size() < 2) refuse_model_without_cost(examples, left_out[0]);
  return {examples, std::move(priced)};
}

void set_models(const OutcomeTable& table, std::span<const RouteDetails> given,
                std::span<const std::string> left_out, RouterInfo& info) {
  info.routes = table.models;
  for (const std::string& model : info.routes) info.details.push_back({model});
  for (const RouteDetails& detail : given) {
    if (std::ranges::count(left_out, detail.name) > 0) continue;
    const std::size_t model = route_index(info, detail.name);
    if (model == kNoRoute)
      fail("the route '{}' has no outcomes; add some, or leave it out", excerpt(detail.name));
    if (is_guarded(detail))
      fail("a router of outcomes always chooses, so '{}' cannot have a min_confidence; leave it out",
           excerpt(detail.name));
    check_details(detail, info.routes);
    update_details(detail, info.details[model]);
  }
}

// A third, two thirds and all of the way up an encoder, or up a decoder's early layers.
std::vector<Tap> outcome_taps(const inference::ModelShape& shape, std::optional<int> layers) {
  constexpr int kDecoderLayers = 12;
  const int depth = layers.value_or(shape.decoder ? std::min(shape.layers, kDecoderLayers) : shape.layers);
  std::vector<Tap> taps{{(depth + 2) / 3}, {(2 * depth + 2) / 3}, {depth}};
  taps.erase(std::unique(taps.begin(), taps.end()), taps.end());
  return taps;
}

// Near copies share a fold, since they would flatter each other.
std::vector<int> outcome_folds(const OutcomeTable& table, unsigned seed) {
  NearCopies copies;
  Random random(seed);
  std::vector<int> of_group;
  std::vector<int> folds;
  for (const OutcomeTable::Row& row : table.rows) {
    const std::size_t group = copies.group_of(text_of(row.examples[0]->request), 0);
    while (group >= of_group.size()) {
      std::vector<std::size_t> round = indices(kFolds);
      random.shuffle(round);
      of_group.insert(of_group.end(), round.begin(), round.end());
    }
    folds.push_back(of_group[group]);
  }
  return folds;
}

double mean_bytes(const InputRecipe& recipe, const OutcomeTable::Row& row) {
  double bytes = 0;
  for (const Example* call : row.examples)
    bytes += bytes_of(recipe, call->request, Conversation(call->request, recipe.harness_tags));
  return bytes / static_cast<double>(row.examples.size());
}

// A log's prompts are users' own words, and routing needs none of them. Their hashes let `eval` tell a test
// that was trained on.
ExampleStore hashes_of(const OutcomeTable& table) {
  std::vector<ExampleStore::NewRow> rows;
  rows.reserve(table.rows.size());
  for (const OutcomeTable::Row& row : table.rows)
    rows.push_back({&row.examples[0]->request, kNoRoute, Origin::kExample});
  return {ExampleStore(rows, indices(rows.size())).tensors(false), table.models.size()};
}

std::vector<std::string> what_is_unknown(const OutcomeFit& fit, std::size_t prompts) {
  constexpr double kNotableShare = 0.1;
  constexpr double kWideInterval = 0.05;
  const OutcomeInfo& info = fit.info;
  std::vector<std::string> advice;
  for (std::size_t i = 0; i < info.models.size(); ++i) {
    const ModelSummary& model = info.models[i];
    const std::string_view guess =
        model.model == info.best_model ? "is taken to be perfect" : "is not chosen";
    if (model.outcomes < kMinOutcomes) {
      advice.push_back(
          fmt::format("'{}' has only {}, too few to tell how it does, so it {}; score it on {} or more",
                      excerpt(model.model), counted(model.outcomes, "outcome"), guess, kMinOutcomes));
    } else if (fit.untried[i] >= kNotableShare) {
      advice.push_back(fmt::format(
          "'{}' was hardly tried on prompts like {:.0f}% of these, so it {} there; send it some at random",
          excerpt(model.model), 100 * fit.untried[i], guess));
    }
  }
  if (!fit.scores_vary) {
    advice.push_back(
        fmt::format("the scores hardly vary, so they cannot show where a model fails, and everything goes to "
                    "'{}'; score the bad answers as well as the good ones",
                    excerpt(info.best_model)));
    return advice;
  }
  if (fit.rival) {
    advice.push_back(
        fmt::format("'{}' scored higher than '{}', but the data cannot show that it is better, so the dearer "
                    "counts as the "
                    "best; score both on the same prompts",
                    excerpt(info.models[*fit.rival].model), excerpt(info.best_model)));
  }
  if (info.saving <= 0) {
    advice.push_back(
        fmt::format("{} cannot show a cheaper way to keep {:g}% of the quality, so everything goes to '{}'; "
                    "add outcomes, or lower the quality",
                    counted(prompts, "prompt"), 100 * info.quality, excerpt(info.best_model)));
  } else if (info.kept - info.kept_low > kWideInterval) {
    advice.push_back(
        fmt::format("the outcomes are too few to be sure of the dial, so it may keep only {:.0f}%; add more",
                    100 * info.kept_low));
  }
  return advice;
}

}  // namespace

bool asks_for_outcomes(std::span<const Example> examples, const TrainOptions& options) {
  if (has_outcomes(examples)) return true;
  if (options.quality || options.method == kOutcomesMethod)
    fail<UsageError>(
        "the data has labels and no outcomes; leave out the quality, or give models' scores and costs");
  require_labels(options.validation);
  return false;
}

Router train_on_outcomes(std::span<const Example> examples, const TrainOptions& options,
                         const Runtime& runtime,
                         const std::function<inference::Model(std::string_view)>& open_model) {
  check_outcome_options(options);
  std::vector<std::string> left_out;
  const OutcomeTable table = table_to_train_on(examples, left_out);
  Router::State state;
  RouterInfo& info = state.info;
  set_models(table, options.routes, left_out, info);
  const auto loaded = std::make_shared<inference::LoadedModel>(
      open_model(options.model.empty() ? kModelForOutcomes : options.model), runtime.threads);
  const inference::Model& model = loaded->model;
  model.check_layer(options.layers);
  state.classifier.loaded = loaded;
  choose_outcome_recipe(examples, options, runtime.progress, state);

  std::vector<Prompt> prompts;
  std::vector<double> bytes;
  std::vector<std::string_view> texts;
  for (const OutcomeTable::Row& row : table.rows) {
    Reading reading = read_example(state, *row.examples[0]);
    info.truncated += reading.truncated ? 1 : 0;
    prompts.push_back(std::move(reading.prompt));
    bytes.push_back(mean_bytes(state.recipe, row));
    texts.push_back(text_of(row.examples[0]->request));
  }
  const std::vector<Tap> taps = outcome_taps(model.shape, options.layers);
  info.method = kOutcomesMethod;
  info.model = model.id;
  info.precision = options.precision;
  info.layers = deepest_layer(taps);
  info.max_tokens = static_cast<int>(state.recipe.max_tokens);
  info.examples = table.rows.size();
  if (model.backend->external()) state.made_outside = model.backend->record(info.precision);
  loaded->load(state.extent(info.layers), runtime.progress);

  OutcomeFitter fitter(table, taps, std::move(bytes), outcome_folds(table, options.seed), loaded->pool);
  const inference::FeatureStream stream{*loaded->backbone, loaded->pool.threads(), runtime.progress};
  stream.run(prompts, taps, "reading prompts",
             [&](std::size_t /*first*/, std::span<const Features> batch) { fitter.add(batch); });
  const OutcomeFit fit = fitter.finish(options.quality.value_or(kDefaultQuality));

  state.classifier.stages = {{fit.head}};
  state.classifier.thresholds.route_confidence = min_confidences(info.details);
  state.examples = hashes_of(table);
  state.method = outcome_method();
  info.outcomes = fit.info;
  info.advice = what_is_unknown(fit, info.examples);
  for (const std::string& name : left_out) {
    info.advice.push_back(fmt::format(
        "'{}' has no cost and too few outcomes, so it is left out; score it on {} or more, and give its cost",
        excerpt(name), kMinOutcomes));
  }
  if (auto sentence = language_advice(texts, "prompts", model)) info.advice.push_back(*std::move(sentence));
  info.version = state.method->version(state);
  return Router::State::to_router(std::move(state));
}

}  // namespace turnout::routing
