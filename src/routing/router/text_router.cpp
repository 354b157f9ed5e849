#include "routing/router/text_router.h"

#include <algorithm>
#include <utility>

#include "routing/text/courtesies.h"
#include "routing/text/formulas.h"

namespace turnout::routing {
namespace {

// In bytes. A longer text is a document, and is read only at its ends.
constexpr std::size_t kMaxTextWithFormulas = std::size_t{16} << 10;

// A part of a request's text that is routed too, and may speak for the whole.
struct Part {
  std::size_t request;
  std::string text;
  bool is_end;  // or else its words without its formulas
};

std::vector<Part> parts_of(const InputRecipe& recipe, std::span<const std::string_view> texts) {
  std::vector<Part> parts;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (recipe.tries_ends && texts[i].size() >= kMinTextWithEnds) {
      for (const std::string_view end :
           short_ends(recipe.drops_courtesies ? without_courtesies(texts[i]) : texts[i]))
        parts.push_back({i, std::string(end), true});
    }
    if (!recipe.tries_words || texts[i].size() > kMaxTextWithFormulas) continue;
    if (auto words = without_formulas(texts[i])) parts.push_back({i, *std::move(words), false});
  }
  return parts;
}

// An end speaks for a text when it is plainly more like the examples than the whole is.
bool speaks_for(const Decision& end, const Decision& whole) {
  constexpr float kMargin = 0.1F;
  return end.in_scope >= whole.in_scope + kMargin;
}

// Formulas that the examples lack look most like whichever route has symbols, so the words around them name
// the route unless the whole is plainly familiar. They bring no text into scope that was out of it.
bool overrule(Decision& words, const Decision& whole) {
  constexpr float kFamiliar = 0.95F;
  if (whole.in_scope >= kFamiliar || words.candidates[0].route == whole.candidates[0].route) return false;
  words.in_scope = std::min(words.in_scope, whole.in_scope);
  if (whole.verdict == Verdict::kOutOfScope) withhold(Verdict::kOutOfScope, words);
  return true;
}

}  // namespace

bool has_parts(const InputRecipe& recipe, std::string_view text) {
  return !parts_of(recipe, {&text, 1}).empty();
}

template <typename Read>
std::vector<TextOutcome> TextRouter::decide_readings(std::size_t count, const Read& read) const {
  std::vector<Reading> readings(count);
  constexpr std::size_t kTextsPerTask = 16;
  state_.loaded->pool.for_ranges(count, kTextsPerTask, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) readings[i] = read(i);
  });

  std::vector<TextOutcome> outcomes(count);
  std::vector<inference::Prompt> prompts;
  std::vector<TextOutcome*> waiting;
  for (std::size_t i = 0; i < count; ++i) {
    Decision& decision = outcomes[i].decision;
    decision.truncated = readings[i].truncated;
    if (readings[i].empty) {
      decider_.reject(decision);
      continue;
    }
    decision.tokens = static_cast<int>(readings[i].prompt.ids.size());
    prompts.push_back(std::move(readings[i].prompt));
    waiting.push_back(&outcomes[i]);
  }
  const auto stages = std::span(state_.stages).last(options_.early_exit ? state_.stages.size() : 1);
  run_cascade(
      backbone_, stages, state_.thresholds, prompts,
      [&](std::size_t prompt, const Stage& stage, const Scores& scores, const Prediction& prediction) {
        TextOutcome& outcome = *waiting[prompt];
        decider_.decide(stage, scores, prediction, outcome.decision);
        outcome.scope_score = scores.scope;
        outcome.is_exact_match = scores.is_exact_match;
        outcome.like_conversation = state_.recipe.reads_history && !scores.nearest.empty() &&
                                    state_.examples.has_earlier_turns(scores.nearest[0].row);
      });
  return outcomes;
}

std::vector<TextOutcome> TextRouter::decide(std::span<const std::string_view> texts) const {
  const std::vector<Part> parts = parts_of(state_.recipe, texts);
  std::vector<TextOutcome> outcomes = decide_readings(texts.size() + parts.size(), [&](std::size_t i) {
    return read_text(state_.loaded->model.tokenizer, state_.recipe,
                     i < texts.size() ? texts[i] : parts[i - texts.size()].text);
  });
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (outcomes[parts[i].request].is_exact_match) continue;
    Decision& whole = outcomes[parts[i].request].decision;
    Decision& alone = outcomes[texts.size() + i].decision;
    if (parts[i].is_end ? !speaks_for(alone, whole) : !overrule(alone, whole)) continue;
    alone.tokens = whole.tokens;
    alone.truncated = whole.truncated;
    alone.layers = std::max(alone.layers, whole.layers);
    whole = std::move(alone);
  }
  outcomes.resize(texts.size());
  return outcomes;
}

std::vector<TextOutcome> TextRouter::decide(std::span<const Conversation* const> conversations) const {
  return decide_readings(conversations.size(), [&](std::size_t i) {
    return read_conversation(state_.loaded->model.tokenizer, state_.recipe, *conversations[i]);
  });
}

}  // namespace turnout::routing
