#include "router/routing.h"

#include <algorithm>
#include <utility>

#include "features/courtesies.h"
#include "router/decider.h"

namespace turnout {
namespace {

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

// One end of a text speaks for it when that end is plainly more like the examples than the whole is.
void prefer_clearer(Decision& whole, Decision& end) {
  constexpr float kMargin = 0.1F;
  if (end.in_scope < whole.in_scope + kMargin) return;
  end.tokens = whole.tokens;
  end.truncated = whole.truncated;
  end.layers = std::max(end.layers, whole.layers);
  whole = std::move(end);
}

}  // namespace

std::vector<Decision> decide_requests(const Router::State& state, const Backbone& backbone,
                                      std::span<const Request> requests, const RouteOptions& options) {
  std::vector<std::string_view> texts(requests.size());
  std::transform(requests.begin(), requests.end(), texts.begin(), text_of);
  std::vector<std::size_t> owners;  // of the texts after the requests' own
  for (std::size_t i = 0; state.recipe.tries_ends && i < requests.size(); ++i) {
    if (texts[i].size() < kLeastTextWithEnds) continue;
    for (const std::string_view end :
         short_ends(state.recipe.drops_courtesies ? without_courtesies(texts[i]) : texts[i])) {
      texts.push_back(end);
      owners.push_back(i);
    }
  }

  std::vector<Decision> decisions = decide_texts(state, backbone, texts, options);
  for (std::size_t end = 0; end < owners.size(); ++end)
    prefer_clearer(decisions[owners[end]], decisions[requests.size() + end]);
  decisions.resize(requests.size());
  return decisions;
}

}  // namespace turnout
