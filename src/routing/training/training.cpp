#include "routing/training/training.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "routing/format/route_details.h"
#include "routing/router/state.h"
#include "routing/router/unreadable.h"
#include "routing/text/augmentation.h"
#include "routing/text/stances.h"
#include "routing/training/exit_thresholds.h"
#include "routing/training/recipes.h"
#include "routing/training/traffic_prompts.h"
#include "routing/training/vocabulary_checks.h"

namespace turnout::routing {
namespace {

const Method& checked_method(const TrainOptions& options) {
  const Method& method = find_method(options.method, options.settings);
  const bool budget_is_a_share = !options.max_error || (*options.max_error > 0 && *options.max_error < 1);
  if (!budget_is_a_share)
    fail<UsageError>("the largest error must lie between 0 and 1, not {}", *options.max_error);
  return method;
}

// Out of fold, requests from the traffic are as good as validation examples, and better than any others.
void validate_on_drawn_rows(FittedHead& fitted) {
  const auto move_drawn = [](std::vector<HeldOut>& from, std::vector<HeldOut>& to) {
    const auto drawn =
        std::ranges::stable_partition(from, [](const HeldOut& row) { return row.draw == Draw::kNone; });
    std::ranges::move(drawn, std::back_inserter(to));
    from.erase(drawn.begin(), drawn.end());
  };
  move_drawn(fitted.held_out, fitted.validation);
  move_drawn(fitted.near_misses, fitted.validation_near_misses);
}

}  // namespace

Training::Training(std::span<const Example> examples, TrainOptions options, const OpenModel& open,
                   ProgressCallback progress, std::size_t sample_bytes)
    : options_(std::move(options)),
      progress_(std::move(progress)),
      method_(checked_method(options_)),
      set_(examples, options_.routes, options_.seed),
      state_(std::make_shared<Router::State>()) {
  state_->classifier.loaded = open(options_.model.empty() ? method_.default_model : options_.model);
  const inference::Model& model = state_->classifier.loaded->model;
  model.check_layer(options_.layers);
  fitter_ = method_.make_fitter({model.shape, options_.layers, options_.settings, set_.routes.size(),
                                 state_->classifier.loaded->pool, progress_, options_.early_exit,
                                 options_.seed, sample_bytes});
  if (!options_.traffic.empty() && !fitter_->learns_from_traffic())
    fail<UsageError>("the method {} cannot learn from unlabelled requests; use the default one",
                     method_.name);
  choose_recipe(method_, options_, progress_, set_, *state_);

  RouterInfo& info = state_->info;
  info.method = method_.name;
  info.model = model.id;
  info.precision = options_.precision;
  info.max_tokens = static_cast<int>(state_->recipe.max_tokens);
  info.routes = set_.routes;
  info.details = set_.details;
  if (model.backend->external()) state_->made_outside = model.backend->record(info.precision);
  state_->trained_with = {options_.early_exit, !options_.validation.empty(), options_.max_error};
  state_->classifier.thresholds.route_confidence = min_confidences(set_.details);
  read_rows();
  read_validation();
}

const InputRecipe& Training::recipe() const {
  return state_->recipe;
}

const std::shared_ptr<const inference::LoadedModel>& Training::model() const {
  return state_->classifier.loaded;
}

inference::Extent Training::extent() const {
  return state_->extent(deepest_layer(taps()));
}

void Training::read_rows() {
  RouterInfo& info = state_->info;
  for (const TrainingSet::Row& row : set_.rows) {
    Reading reading = read_example(*state_, *row.example);
    if (row.origin == Origin::kExample) ++(row.route == kNoRoute ? info.negatives : info.examples);
    if (reading.truncated) ++info.truncated;
    prompts_.push_back(std::move(reading.prompt));
  }
}

// Real traffic repeats itself, and a repeat is no further evidence. Nor is an unreadable text, which is never
// classified.
void Training::read_validation() {
  std::map<std::tuple<std::vector<inference::TokenId>, std::size_t, std::int64_t>, Prompt> distinct;
  for (const Example& example : options_.validation) {
    const std::size_t route = set_.route_of(example);
    const Reading reading = read_example(*state_, example, Extract::kLegible);
    if (reading.empty) continue;
    distinct.try_emplace({reading.prompt.ids, route, reading.has_illegible ? hash_of(example.request) : 0},
                         reading.prompt);
  }
  for (auto& [key, prompt] : distinct) {
    validation_routes_.push_back(std::get<1>(key));
    validation_prompts_.push_back(std::move(prompt));
  }
}

void Training::read_until(std::uint64_t rank, const inference::Backbone& backbone) {
  const std::size_t end =
      std::ranges::upper_bound(set_.rows, rank, {}, &TrainingSet::Row::rank) - set_.rows.begin();
  const inference::FeatureStream stream{backbone, model()->pool.threads(), progress_};
  stream.run(std::span(prompts_).first(end).subspan(rows_read_), taps(), "reading examples",
             [&](std::size_t /*first*/, std::span<const Features> batch) {
               std::vector<FitRow> rows;
               for (const Features& features : batch) {
                 const TrainingSet::Row& row = set_.rows[rows_read_++];
                 rows.push_back(
                     {features, row.route, row.fold, row.group, row.draw, row.origin != Origin::kExample});
               }
               fitter_->add(rows);
             });
}

// Shows the fitter some rows both bare and augmented with filler that the recipe leaves in.
void Training::add_augmentations(const inference::FeatureStream& stream) {
  constexpr std::size_t kMinPairs = 48;
  constexpr std::size_t kMaxPairs = 272;
  InputRecipe keeps_all = state_->recipe;
  keeps_all.drops_courtesies = false;
  keeps_all.spelling = nullptr;
  std::vector<Prompt> pairs;
  for (std::size_t variant = 0; variant < std::clamp(prompts_.size(), kMinPairs, kMaxPairs); ++variant) {
    const std::size_t row = variant % prompts_.size();
    const Conversation conversation(set_.rows[row].example->request, state_->recipe.harness_tags);
    const std::string_view text = ends_of(state_->recipe, conversation.last()).head;
    Reading bare = read_text(model()->model.tokenizer, state_->recipe, conversation.last());
    Reading augmented = read_text(model()->model.tokenizer, keeps_all, augment(text, variant));
    if (bare.empty || augmented.truncated) continue;  // words of the text itself would have gone
    pairs.push_back(std::move(bare.prompt));
    pairs.push_back(std::move(augmented.prompt));
  }
  std::vector<float> bare;
  stream.run(pairs, taps(), "reading variations", [&](std::size_t first, std::span<const Features> batch) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if ((first + i) % 2 == 0) {
        bare.assign(batch[i].values.begin(), batch[i].values.end());
      } else {
        fitter_->add_augmentation({bare}, batch[i]);
      }
    }
  });
}

void Training::keep_traffic_of(const Router::State& earlier) {
  fitter_->take_traffic_from(*earlier.classifier.stages.back().head);
  state_->info.traffic = earlier.info.traffic;
}

void Training::add_traffic(const inference::FeatureStream& stream) {
  const std::vector<Prompt> prompts = traffic_prompts(options_, set_, *state_);
  state_->info.traffic = prompts.size();
  stream.run(prompts, taps(), "reading traffic", [&](std::size_t /*first*/, std::span<const Features> batch) {
    for (const Features& features : batch) fitter_->add_traffic(features);
  });
}

// Shows the fitter some of the rows both asked for and declined.
void Training::add_stances(const inference::FeatureStream& stream) {
  const inference::Tokenizer& tokenizer = model()->model.tokenizer;
  std::vector<std::string_view> examples;
  const bool lacks_examples = state_->info.examples < set_.routes.size();
  if (lacks_examples) examples.assign(stock_requests().begin(), stock_requests().end());
  for (const TrainingSet::Row& row : set_.rows) {
    if (row.route != kNoRoute && (!lacks_examples || row.origin != Origin::kDescription))
      examples.push_back(ends_of(state_->recipe, text_of(row.example->request)).head);
  }
  std::vector<StanceText> texts = stance_texts(examples);
  if (lacks_examples) {
    for (const char* text : stock_traffic()) texts.push_back({text, false});
  }
  std::vector<Prompt> prompts;
  prompts.reserve(texts.size());
  for (const StanceText& text : texts)
    prompts.push_back(read_text(tokenizer, state_->recipe, text.text).prompt);
  stream.run(prompts, taps(), "reading refusals", [&](std::size_t first, std::span<const Features> batch) {
    for (std::size_t i = 0; i < batch.size(); ++i) fitter_->add_stance(batch[i], texts[first + i].declines);
  });
  fitter_->add_declining_cues(declining_cues(tokenizer, prompts_));
}

void Training::score_validation(FittedHead& fitted, const inference::FeatureStream& stream) const {
  fitted.validation.resize(validation_prompts_.size());
  std::vector<HeldOut>& near_misses = fitted.validation_near_misses;
  near_misses.resize(validation_prompts_.size());
  const auto score = [&](std::size_t first, std::span<const Features> batch) {
    model()->pool.for_each(batch.size(), [&](std::size_t i) {
      const std::size_t route = validation_routes_[first + i];
      fitted.validation[first + i] = {route, fitted.head->score(batch[i])};
      if (route != kNoRoute && !fitted.certainty_prior.empty())
        near_misses[first + i] = {kNoRoute, fitted.head->score_without(batch[i], route)};
    });
  };
  stream.run(validation_prompts_, fitted.head->taps(), "validating", score);
  std::erase_if(near_misses, [](const HeldOut& row) { return row.route != kNoRoute; });
}

void Training::score_noise(FittedHead& fitted, const inference::FeatureStream& stream) const {
  constexpr std::size_t kTexts = 48;
  std::vector<Prompt> prompts;
  prompts.reserve(kTexts);
  for (std::size_t variant = 0; variant < kTexts; ++variant)
    prompts.push_back(read_text(model()->model.tokenizer, state_->recipe, gibberish(variant)).prompt);
  stream.run(prompts, fitted.head->taps(), "reading noise",
             [&](std::size_t /*first*/, std::span<const Features> batch) {
               for (const Features& features : batch)
                 fitted.noise.push_back({kNoRoute, fitted.head->score(features)});
             });
}

void Training::add_advice() {
  std::vector<std::string>& advice = state_->info.advice;
  if (auto sentence = model_advice(set_, options_, model()->model)) advice.push_back(*std::move(sentence));
  if (auto sentence = bare_names_advice(set_)) advice.push_back(*std::move(sentence));
  if (set_.discounted > 0) {
    advice.push_back(
        fmt::format("{} of the rows drawn at random repeat others, as if a file was given twice, so they "
                    "were not counted",
                    set_.discounted));
  }
  if (method_.from_paper && std::ranges::count(set_.rows, Draw::kRandom, &TrainingSet::Row::draw) > 0)
    advice.emplace_back("only the default method measures its error on rows drawn at random");
  const Tap& tap = taps()[0];
  if (tap.pooling == Pooling::kFirst && model()->model.shape.decoder)
    advice.emplace_back(
        "a decoder's first token sees none of the text after it; pooling=first is an ablation");
  if (state_->classifier.stages.back().calibration.scope_floor > 0) {
    advice.emplace_back(
        "this method calls no text out of scope unless it is trained with rows labelled null");
  }
  if (const std::size_t seen = state_->examples.count_of(options_.validation); seen > 0) {
    advice.push_back(fmt::format(
        "the training data has {} of the validation examples too, which flatters the figures", seen));
  }
}

Router Training::finish(const inference::Backbone& backbone) {
  read_until(UINT64_MAX, backbone);
  const inference::FeatureStream stream{backbone, model()->pool.threads(), progress_};
  // Either shows that the default method reads prose.
  if (state_->recipe.tries_ends || state_->recipe.drops_courtesies) add_augmentations(stream);
  if (fitter_->learns_stance()) add_stances(stream);
  if (!options_.traffic.empty()) add_traffic(stream);
  Fit fit = fitter_->finish();
  for (FittedHead& fitted : fit.stages) {
    score_validation(fitted, stream);
    validate_on_drawn_rows(fitted);
    if (!fitted.validation.empty() && !fitted.certainty_prior.empty()) score_noise(fitted, stream);
  }
  fit_stages(fit, options_, *state_);

  RouterInfo& info = state_->info;
  info.settings.insert(fit.settings.begin(), fit.settings.end());
  info.sample_model_labelled = method_.from_paper ? 0 : std::ranges::count_if(set_.rows, [](const auto& row) {
    return row.draw == Draw::kRandom && row.is_model_labelled;
  });
  info.layers = deepest_layer(state_->classifier.stages.back().head->taps());
  state_->examples = set_.to_store();
  mark_opaque_examples(*state_);
  if (state_->recipe.legibility != Legibility::kAny) {
    StrayLanguage is_stray(model()->model, state_->examples);
    state_->examples = state_->examples.with_opaque(
        [&](std::size_t /*row*/, std::string_view text) { return is_stray(text); });
  }
  info.version = state_->method->version(*state_);
  add_advice();
  return Router::State::to_router(*state_);
}

}  // namespace turnout::routing
