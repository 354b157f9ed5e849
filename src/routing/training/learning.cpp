#include "routing/training/learning.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/safetensors.h"
#include "base/utf8.h"
#include "inference/backbone/feature_stream.h"
#include "routing/format/provenance.h"
#include "routing/format/route_details.h"
#include "routing/linalg/matrix.h"
#include "routing/router/outcome_method.h"
#include "routing/router/view.h"
#include "routing/training/recipes.h"
#include "routing/training/update_plan.h"
#include "routing/training/vocabulary_checks.h"
#include "routing/training/vocabulary_pruner.h"

namespace turnout::routing {
namespace {

using Updaters = std::vector<std::unique_ptr<Updater>>;

Updaters updaters_of(const Router::State& state, const HeadUpdate& update) {
  Updaters updaters;
  for (const Stage& stage : state.classifier.stages)
    updaters.push_back(stage.head->updater(update, state.classifier.loaded->pool));
  if (updaters.empty() || std::count(updaters.begin(), updaters.end(), nullptr) > 0) {
    fail<UsageError>(
        "only routers of the default method, latentgate's linear probe, normstat and vecstat can learn in "
        "place, and this one of the method {} cannot; train it again with the new rows",
        excerpt(state.info.method));
  }
  return updaters;
}

// By row: whether the router, with the lesson's names for its routes, already does what the row says.
std::vector<bool> rows_it_gets_right(const Router::State& state, const UpdatePlan& plan,
                                     const ProgressCallback& progress) {
  constexpr std::size_t kBatch = 512;
  std::vector<bool> is_right;
  for (std::size_t first = 0; first < plan.rows.size(); first += kBatch) {
    if (progress) progress({"trying examples", first, plan.rows.size()});
    std::vector<Request> requests;
    for (const UpdatePlan::Row& row :
         std::span(plan.rows).subspan(first, std::min(kBatch, plan.rows.size() - first)))
      requests.emplace_back(row.example->request.messages);
    for (const Decision& decision : state.method->route(state, requests, {.top_k = 1})) {
      const std::size_t wanted = plan.rows[is_right.size()].route;
      const bool is_wanted =
          decision.route && plan.update.new_route[route_index(state.info, *decision.route)] == wanted;
      is_right.push_back(wanted == kNoRoute ? decision.verdict == Verdict::kOutOfScope : is_wanted);
    }
  }
  if (progress && !is_right.empty()) progress({"trying examples", is_right.size(), is_right.size()});
  return is_right;
}

// New words must be read as they were written from now on, and a conversation as a whole.
void adapt_recipe(const UpdatePlan& plan, Router::State& state) {
  InputRecipe& recipe = state.recipe;
  const auto history = state.info.settings.find("history");
  if (state.keeps_rows() && (history == state.info.settings.end() || history->second == "true")) {
    recipe.reads_history =
        recipe.reads_history || std::ranges::any_of(plan.rows, [&](const UpdatePlan::Row& row) {
          return !Conversation(row.example->request, recipe.harness_tags).earlier().empty();
        });
  }
  if (!recipe.spelling) return;
  std::shared_ptr<Lexicon> grown;
  for (const UpdatePlan::Row& row : plan.rows) {
    for_texts_read(recipe, row.example->request, [&](std::string_view text) {
      if (!grown && !recipe.spelling->has_all_words_of(text))
        grown = std::make_shared<Lexicon>(*recipe.spelling);
      if (grown) grown->add(text);
    });
  }
  if (grown) recipe.spelling = std::move(grown);
}

// Maps each row of the plan to the cache's row with exactly the same messages, if there is one.
std::map<std::size_t, std::size_t> cached_rows(const VectorCache& cache, const UpdatePlan& plan) {
  const ExampleStore& store = examples_of(cache.router);
  if (!store.has_texts()) return {};
  std::map<std::int64_t, std::size_t> by_hash;
  std::vector<std::int64_t> hashes;
  for (std::size_t i = 0; i < plan.rows.size(); ++i)
    by_hash[hashes.emplace_back(hash_of(plan.rows[i].example->request))] = i;
  std::map<std::size_t, std::size_t> found;
  for (const std::size_t row : store.rows_hashed(std::move(hashes))) {
    const std::size_t i = by_hash.at(store.hash(row));
    if (row >= cache.first_row && store.request(row).messages == plan.rows[i].example->request.messages)
      found[i] = row;
  }
  return found;
}

// Gives each stage's updater the plan's rows in order. One pass of the model serves all the stages.
void feed_updaters(const Router::State& state, const UpdatePlan& plan, std::span<const Prompt> prompts,
                   const Updaters& updaters, const VectorCache* cache, const ProgressCallback& progress) {
  const auto known = cache != nullptr ? cached_rows(*cache, plan) : std::map<std::size_t, std::size_t>();
  std::vector<Prompt> unread;
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    if (!known.contains(i)) unread.push_back(prompts[i]);
  }
  std::size_t next = 0;
  const auto add_known = [&] {
    for (; cache != nullptr && known.contains(next); ++next) {
      for (std::size_t stage = 0; stage < updaters.size(); ++stage) {
        updaters[stage]->add_from(*stages_of(cache->router)[stage].head, known.at(next),
                                  prompts[next].features({}), plan.rows[next].route);
      }
    }
  };
  std::vector<Tap> taps;
  for (const Stage& stage : state.classifier.stages)
    taps.insert(taps.end(), stage.head->taps().begin(), stage.head->taps().end());
  const inference::FeatureStream stream{*state.classifier.loaded->backbone,
                                        state.classifier.loaded->pool.threads(), progress};
  stream.run(unread, taps, "reading examples", [&](std::size_t /*first*/, std::span<const Features> batch) {
    for (Features features : batch) {
      add_known();
      std::span<const float> rest = features.values;
      for (std::size_t stage = 0; stage < updaters.size(); ++stage) {
        features.values =
            rest.first(feature_size(stream.backbone.shape(), state.classifier.stages[stage].head->taps()));
        rest = rest.subspan(features.values.size());
        updaters[stage]->add(features, plan.rows[next].route);
      }
      ++next;
    }
  });
  add_known();
}

// Hashing the whole router would take longer than the lesson, so the version follows from the last one.
std::string next_version(const std::string& version, const UpdatePlan& plan,
                         std::span<const Prompt> prompts) {
  std::string routes;
  for (const RouteDetails& route : plan.details) {
    for (const std::string* text : {&route.name, &route.parent, &route.target, &route.metadata})
      routes.append(*text).push_back('\0');
    if (route.min_confidence) routes += fmt::format("{}", static_cast<float>(*route.min_confidence));
  }
  std::string rows;
  for (std::size_t i = 0; i < prompts.size(); ++i)
    rows +=
        fmt::format("{} {} {};", plan.rows[i].route, prompts[i].pool_begin, fmt::join(prompts[i].ids, ","));
  return content_checksum({{{"version", version},
                            {"routes", routes},
                            {"future", fmt::format("{}", fmt::join(plan.update.new_route, ","))},
                            {"removed", fmt::format("{}", fmt::join(plan.update.removed, ","))},
                            {"rows", rows}},
                           {}});
}

void recount(Router::State& state) {
  RouterInfo& info = state.info;
  const std::vector<std::int32_t> routes = state.examples.routes();
  const std::vector<Origin> origins = state.examples.origins();
  info.examples = info.negatives = 0;
  for (std::size_t row = 0; row < routes.size(); ++row) {
    if (origins[row] == Origin::kExample) ++(routes[row] < 0 ? info.negatives : info.examples);
  }
  count_changes(state.examples, info);
}

Router::State apply_plan(const Router::State& before, UpdatePlan& plan, std::int64_t time,
                         const VectorCache* cache, const ProgressCallback& progress) {
  Router::State state = before;
  const VocabularyPruner pruner(before, plan);
  state.recipe.spelling = pruner.lexicon();
  plan.update.dropped_tokens = pruner.dropped_tokens();
  const Updaters updaters = updaters_of(before, plan.update);
  state.info.routes = plan.routes;
  state.info.details = plan.details;
  state.classifier.thresholds.route_confidence = min_confidences(plan.details);
  adapt_recipe(plan, state);

  std::vector<Prompt> prompts;
  std::vector<ExampleStore::NewRow> rows;
  const inference::Model& model = state.classifier.loaded->model;
  StrayLanguage is_stray(model, before.examples);
  for (const UpdatePlan::Row& row : plan.rows) {
    Reading reading = read_example(state, *row.example);
    state.info.truncated += reading.truncated ? 1 : 0;
    prompts.push_back(std::move(reading.prompt));
    const History given = history_of(*row.example);
    // A lesson merges repeats and passes over what is known, so what it adds is no fair sample.
    const Draw draw = given.draw == Draw::kNone ? Draw::kNone : Draw::kChosen;
    const History history{true, row.correction,         true, given.time != 0 ? given.time : time,
                          draw, given.is_model_labelled};
    const std::string_view text = text_of(row.example->request);
    const bool holds_alone = is_opaque(model.tokenizer, text, state.recipe.legibility) ||
                             (state.recipe.legibility != Legibility::kAny && is_stray(text));
    rows.push_back({&row.example->request, row.route, row.origin, history, holds_alone});
  }
  feed_updaters(state, plan, prompts, updaters, cache, progress);
  for (std::size_t stage = 0; stage < updaters.size(); ++stage)
    state.classifier.stages[stage].head = updaters[stage]->finish();
  state.examples = before.examples.updated(plan.update, rows);
  state.info.version = next_version(before.info.version, plan, prompts);
  recount(state);
  return state;
}

std::vector<std::string> lesson_advice(const Router::State& before, const Lesson& lesson,
                                       const UpdatePlan& plan) {
  std::vector<std::string> advice;
  const bool keeps_rows = before.keeps_rows();
  if (plan.known > 0)
    advice.push_back(
        fmt::format("the router already had {} of these examples, and left them as they were", plan.known));
  if (plan.relabelled > 0)
    advice.push_back(fmt::format("this replaced {} of its examples that had another label", plan.relabelled));
  const bool may_repeat = !keeps_rows && lesson.remove_routes.empty();
  if (const std::size_t known = may_repeat ? before.examples.count_of(lesson.examples) : 0; known > 0) {
    advice.push_back(
        fmt::format("the router already had {} of these texts, and their earlier rows still count; to change "
                    "a label, correct the data and train again",
                    known));
  }
  if (plan.rows.size() > before.info.examples) {
    advice.emplace_back(
        keeps_rows ? kAdviceToRefit
                   : "most of its examples are now ones that its calibration and any whitening never saw; "
                     "train it again");
  }
  if (auto sentence =
          language_advice(routed_texts(lesson.examples), "new examples", before.classifier.loaded->model))
    advice.push_back(*std::move(sentence));
  return advice;
}

// A route that would be left with nothing is known by its name from then on.
Lesson removal_of(const Router::State& state, const std::vector<std::size_t>& rows) {
  const ExampleStore& store = state.examples;
  Lesson lesson{.time = 0};
  std::vector<std::int32_t> labels = store.routes();
  for (const std::size_t row : rows) {
    labels[row] = -1;
    if (store.origin(row) == Origin::kExample) {
      lesson.remove_ids.push_back(store.identity(row).id);
    } else if (store.has_texts()) {
      lesson.remove_examples.push_back(store.request(row));
    }
  }
  const std::set<std::int32_t> left(labels.begin(), labels.end());
  for (std::int32_t route = 0; route < std::ssize(state.info.routes); ++route) {
    const std::string& name = state.info.routes[route];
    if (!left.contains(route)) lesson.routes.push_back({name, spelled_out(name)});
  }
  return lesson;
}

}  // namespace

Router learn(const Router& router, const Lesson& lesson, const ProgressCallback& progress,
             const std::optional<Replay>& replay) {
  const Router::State& before = Router::State::of(router);
  refuse_outcome_router(before.info, "learn in place",
                        "add the new outcomes to its data, and train it again");
  require_labels(lesson.examples);
  const bool replays = replay && before.keeps_rows();
  UpdatePlan plan(before, lesson);
  if (replays) {
    for (std::size_t i = 0; i < replay->was_wrong.size(); ++i) plan.rows[i].correction = replay->was_wrong[i];
  } else if (before.keeps_rows()) {
    plan.deduplicate(before, rows_it_gets_right(before, plan, progress));
  }
  const bool changes_nothing = plan.rows.empty() && plan.update.removed.empty() &&
                               lesson.rename_routes.empty() && plan.details == before.info.details;
  if (changes_nothing) updaters_of(before, plan.update);  // so that a method which cannot learn still says so
  Router::State state = changes_nothing ? before
                                        : apply_plan(before, plan, lesson.time.value_or(std::time(nullptr)),
                                                     replays ? replay->cache : nullptr, progress);

  RouterInfo& info = state.info;
  // What training measured is not true of a changed router. Its error budget stays, since that set its
  // thresholds and binds its refits.
  if (!changes_nothing && !(replays && replay->keeps_accuracies)) {
    info.held_out = info.validated = 0;
    info.held_out_accuracy = info.validation_accuracy = 0;
    info.held_out_routing = info.near_miss_routing = info.validation_routing = info.sample_routing = {};
    info.sample_model_labelled = 0;
  }
  if (!replays) info.advice = lesson_advice(before, lesson, plan);
  return Router::State::to_router(std::move(state));
}

Router without_rows(const Router& router, const std::vector<std::size_t>& rows) {
  if (rows.empty()) return router;
  const Router::State& state = Router::State::of(router);
  if (state.keeps_rows()) return turnout::learn(router, removal_of(state, rows));

  const std::vector<std::size_t> same_routes = indices(state.info.routes.size());
  return Router::State::to_router(
      state.method->with_examples(state, state.examples.updated({same_routes, same_routes, rows}, {})));
}

}  // namespace turnout::routing

namespace turnout {

Router learn(const Router& router, const Lesson& lesson, const ProgressCallback& progress) {
  return routing::learn(router, lesson, progress, std::nullopt);
}

}  // namespace turnout
