#include "router/routing.h"

#include <algorithm>
#include <utility>

#include "features/courtesies.h"
#include "features/formulas.h"
#include "router/decider.h"

namespace turnout {
namespace {

// In bytes. A longer text is a document, and is read only at its ends.
constexpr std::size_t kMostTextWithFormulas = std::size_t{16} << 10;

std::vector<Decision> decide_texts(const Router::State& state, const Backbone& backbone,
                                   std::span<const std::string_view> texts, const RouteOptions& options) {
  const Decider decider(state, options);
  std::vector<Reading> readings(texts.size());
  constexpr std::size_t kTextsPerTask = 16;
  state.loaded->pool.for_ranges(texts.size(), kTextsPerTask, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i)
      readings[i] = read_text(state.loaded->model.tokenizer, state.recipe, texts[i]);
  });

  std::vector<Decision> decisions(texts.size());
  std::vector<Prompt> prompts;
  std::vector<Decision*> waiting;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    decisions[i].truncated = readings[i].truncated;
    if (readings[i].empty) {
      decider.reject(decisions[i]);
      continue;
    }
    decisions[i].tokens = static_cast<int>(readings[i].prompt.ids.size());
    prompts.push_back(std::move(readings[i].prompt));
    waiting.push_back(&decisions[i]);
  }
  const auto stages = std::span(state.stages).last(options.early_exit ? state.stages.size() : 1);
  run_cascade(backbone, stages, state.thresholds, prompts,
              [&](std::size_t prompt, const Stage& stage, const Scores& scores, const Opinion& opinion) {
                decider.decide(stage, scores, opinion, *waiting[prompt]);
              });
  return decisions;
}

// A part of a request's text that is routed too, and may speak for the whole.
struct Part {
  std::size_t request;
  std::string text;
  bool is_end;  // or else its words without its formulas
};

std::vector<Part> parts_of(const InputRecipe& recipe, std::span<const std::string_view> texts) {
  std::vector<Part> parts;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (recipe.tries_ends && texts[i].size() >= kLeastTextWithEnds) {
      for (const std::string_view end :
           short_ends(recipe.drops_courtesies ? without_courtesies(texts[i]) : texts[i]))
        parts.push_back({i, std::string(end), true});
    }
    if (!recipe.tries_words || texts[i].size() > kMostTextWithFormulas) continue;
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
  if (whole.verdict == Verdict::kOutOfScope) {
    words.verdict = Verdict::kOutOfScope;
    words.route.reset();
  }
  return true;
}

}  // namespace

std::vector<Decision> decide_requests(const Router::State& state, const Backbone& backbone,
                                      std::span<const Request> requests, const RouteOptions& options) {
  std::vector<std::string_view> texts(requests.size());
  std::transform(requests.begin(), requests.end(), texts.begin(), text_of);
  const std::vector<Part> parts = parts_of(state.recipe, texts);
  for (const Part& part : parts) texts.push_back(part.text);

  std::vector<Decision> decisions = decide_texts(state, backbone, texts, options);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Decision& whole = decisions[parts[i].request];
    Decision& alone = decisions[requests.size() + i];
    if (parts[i].is_end ? !speaks_for(alone, whole) : !overrule(alone, whole)) continue;
    alone.tokens = whole.tokens;
    alone.truncated = whole.truncated;
    alone.layers = std::max(alone.layers, whole.layers);
    whole = std::move(alone);
  }
  decisions.resize(requests.size());
  return decisions;
}

}  // namespace turnout
