#include "routing/training/recipes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/model/chat_frame.h"
#include "routing/format/route_details.h"
#include "routing/training/vocabulary_checks.h"

namespace turnout::routing {
namespace {

constexpr std::array<std::string_view, 2> kPromptNames{"bare", "chat"};

// A fixed first token takes a decoder's attention sink, and stays out of the pool.
void set_sink_aside(const inference::Model& model, InputRecipe& recipe) {
  if (recipe.prefix.empty() && recipe.max_tokens > recipe.suffix.size() + 1)
    recipe.prefix = {model.start_token.value_or(0)};
  recipe.pool_affixes = false;
}

bool is_unreadable(const Router::State& state, const Request& request) {
  const inference::Tokenizer& tokenizer = state.classifier.loaded->model.tokenizer;
  const Conversation conversation(request, state.recipe.harness_tags);
  // This spares nearly every row a second reading.
  if (legible_part(tokenizer, ends_of(state.recipe, conversation.last()).head, state.recipe.legibility)
          .is_enough)
    return false;
  return read_request(tokenizer, state.recipe, conversation, Extract::kLegible).empty;
}

// An example that the model cannot read is found by its hash alone. Held out, it would be scored against
// others that have the same tokens, which says nothing of how requests will fare.
void set_legibility(TrainingSet& set, Router::State& state) {
  const inference::Tokenizer& tokenizer = state.classifier.loaded->model.tokenizer;
  InputRecipe& recipe = state.recipe;
  LegibilitySurvey survey(tokenizer);
  for (const TrainingSet::Row& row : set.rows) {
    if (row.route != kNoRoute) survey.add(text_of(row.example->request), row.route);
  }
  recipe.legibility = survey.result();

  std::vector<std::string_view> unreadable;
  for (TrainingSet::Row& row : set.rows) {
    if (row.origin != Origin::kExample || !is_unreadable(state, row.example->request)) continue;
    row.fold = kNeverHeldOut;
    unreadable.push_back(text_of(row.example->request));
  }
  if (unreadable.empty()) return;
  state.info.advice.push_back(fmt::format(
      "the model cannot read {} of the examples, such as '{}', so each matches only its very text",
      unreadable.size(), excerpt(unreadable[0], 30)));
}

// The default method's way of reading. Spelling and courtesies suit prose, which is what encoders read.
void adapt_to_turnout(const Settings& settings, TrainingSet& set, Router::State& state) {
  const inference::Model& model = state.classifier.loaded->model;
  InputRecipe& recipe = state.recipe;
  const bool decoder = model.shape.decoder;
  recipe.reads_tail = true;
  recipe.tries_ends = !decoder;
  if (decoder) set_sink_aside(model, recipe);
  recipe.drops_courtesies = flag_setting(settings, "courtesies").value_or(!decoder);

  const bool has_conversations = std::ranges::any_of(set.rows, [&](const TrainingSet::Row& row) {
    return !Conversation(row.example->request, recipe.harness_tags).earlier().empty();
  });
  const std::optional<bool> history = flag_setting(settings, "history");
  recipe.reads_history = has_conversations && history.value_or(true);
  set_legibility(set, state);

  auto lexicon = std::make_shared<Lexicon>();
  std::vector<bool> is_named(set.routes.size());
  for (const TrainingSet::Row& row : set.rows) {
    if (row.origin == Origin::kName) {
      is_named[row.route] = true;
    } else {
      for_texts_read(recipe, row.example->request, [&](std::string_view text) { lexicon->add(text); });
    }
  }
  for (std::size_t route = 0; route < set.routes.size(); ++route) {
    if (is_named[route]) continue;
    if (auto words = name_as_words(set.routes[route], model.tokenizer, *lexicon))
      set.add_text(*std::move(words), route, Origin::kName);
  }
  for (const TrainingSet::Row& row : set.rows) {
    if (row.origin == Origin::kName) lexicon->add(text_of(row.example->request));
  }
  if (flag_setting(settings, "spelling").value_or(!decoder)) recipe.spelling = std::move(lexicon);
  state.info.settings = {{"courtesies", recipe.drops_courtesies ? "true" : "false"},
                         {"spelling", recipe.spelling ? "true" : "false"}};
  if (history) state.info.settings["history"] = *history ? "true" : "false";
}

void adapt_to_paper(const Settings& settings, const ProgressCallback& progress, Router::State& state) {
  const inference::Model& model = state.classifier.loaded->model;
  InputRecipe& recipe = state.recipe;
  if (choice_setting(settings, "prompt", kPromptNames) == 1) {
    inference::ChatFrame frame = inference::chat_frame(model, progress);
    if (const std::size_t taken = frame.prefix.size() + frame.suffix.size(); recipe.max_tokens <= taken) {
      fail<UsageError>(
          "the chat template takes {} tokens, and a limit of {} leaves none for the text; raise it", taken,
          recipe.max_tokens);
    }
    recipe.prefix = std::move(frame.prefix);
    recipe.suffix = std::move(frame.suffix);
    state.info.settings["prompt"] = "chat";
  }
  if (flag_setting(settings, "sink").value_or(false)) {
    set_sink_aside(model, recipe);
    state.info.settings["sink"] = "true";
  }
}

void start_recipe(int default_tokens, const TrainOptions& options, Router::State& state) {
  const inference::Model& model = state.classifier.loaded->model;
  state.recipe = plain_recipe(model.tokenizer, model.token_limit(options.max_tokens, default_tokens));
  if (options.harness_tags) {
    check_harness_tags(*options.harness_tags);
    state.recipe.harness_tags = *options.harness_tags;
  }
}

}  // namespace

void choose_outcome_recipe(std::span<const Example> examples, const TrainOptions& options,
                           const ProgressCallback& progress, Router::State& state) {
  start_recipe(Method().max_tokens, options, state);
  adapt_to_paper(options.settings, progress, state);
  const inference::Model& model = state.classifier.loaded->model;
  if (model.shape.decoder) set_sink_aside(model, state.recipe);
  state.recipe.reads_tail = true;
  state.recipe.reads_history = std::ranges::any_of(
      examples, [](const Example& example) { return example.request.messages.size() > 1; });
}

void choose_recipe(const Method& method, const TrainOptions& options, const ProgressCallback& progress,
                   TrainingSet& set, Router::State& state) {
  start_recipe(method.max_tokens, options, state);
  if (method.from_paper) {
    adapt_to_paper(options.settings, progress, state);
  } else {
    adapt_to_turnout(options.settings, set, state);
  }
}

void for_texts_read(const InputRecipe& recipe, const Request& request,
                    const std::function<void(std::string_view)>& visit) {
  const auto visit_ends = [&](std::string_view text) {
    const Ends ends = ends_of(recipe, text);
    visit(ends.head);
    visit(ends.tail);
  };
  const Conversation conversation(request, recipe.harness_tags);
  visit_ends(conversation.last());
  const std::size_t earlier =
      recipe.reads_history ? std::min(conversation.earlier().size(), kEarlierTurnsRead) : 0;
  for (const Turn& turn : conversation.earlier().first(earlier)) visit_ends(turn.text);
}

Reading read_example(const Router::State& state, const Example& example, Extract extract) {
  if (example.request.routes) {
    fail(
        "{}: has routes of its own, so its label says nothing of the router's; remove them, or use it for "
        "eval",
        place_of(example));
  }
  Reading reading = read_request(state.classifier.loaded->model.tokenizer, state.recipe,
                                 Conversation(example.request, state.recipe.harness_tags), extract);
  if (reading.empty && !reading.has_illegible)
    fail("{}: the example has no text to read; write some, or remove the row", place_of(example));
  return reading;
}

}  // namespace turnout::routing
