#include "routing/router/unreadable.h"

#include <algorithm>
#include <vector>

namespace turnout::routing {

std::optional<Classification> classify_by_hash(const Router::State& state, std::int64_t hash,
                                               const Query& query) {
  const ExampleStore& store = state.examples;
  std::vector<std::size_t> rows = store.rows_hashed({hash});
  std::erase_if(rows, [&](std::size_t row) { return store.origin(row) == Origin::kRemoved; });
  if (rows.empty()) return std::nullopt;
  const std::size_t route = store.route(rows.back());
  const bool agree = std::ranges::all_of(rows, [&](std::size_t row) { return store.route(row) == route; });
  if (!agree && !store.identity(rows.back()).history.learned) return std::nullopt;

  Classification answer = classify_nothing(state.info.routes.size(), query);
  answer.is_exact_match = true;
  answer.nearest = {{rows.back(), 1}};
  if (route == kNoRoute) return answer;

  answer.prediction = classify_as(route).prediction;
  answer.prediction.scope_score = 1;
  answer.is_excluded = !query.permits(route);
  answer.runner_up.reset();
  std::erase_if(answer.ranked, [&](const RankedRoute& ranked) { return ranked.route == route; });
  for (RankedRoute& other : answer.ranked) other.probability = 0;
  if (answer.is_excluded) return answer;
  answer.verdict = Verdict::kRouted;
  answer.ranked.insert(answer.ranked.begin(), {route, 1});
  if (answer.ranked.size() > query.top_k) answer.ranked.pop_back();
  return answer;
}

void discount_opaque_examples(const ExampleStore& store, Classification& answer) {
  // A legible example that is within this cosine of the opaque one vouches for the route.
  constexpr float kMargin = 0.1F;
  constexpr float kSameText = 0.9995F;
  std::optional<float> opaque;
  for (const auto& [row, cosine] : answer.nearest) {
    if (row >= store.size() || store.route(row) != answer.prediction.route) continue;
    if (store.is_opaque(row) && cosine < kSameText) {
      opaque = opaque.value_or(cosine);
    } else if (!opaque || cosine >= *opaque - kMargin) {
      return;
    }
  }
  if (!opaque) return;
  answer.verdict = Verdict::kOutOfScope;
  answer.prediction.in_scope = answer.prediction.certainty = 0;
  answer.is_excluded = false;
  answer.group_probability.reset();
}

void mark_opaque_examples(Router::State& state) {
  if (state.recipe.legibility == Legibility::kAny || !state.examples.has_texts()) return;
  state.examples = state.examples.with_opaque([&](std::size_t /*row*/, std::string_view text) {
    return is_opaque(state.classifier.loaded->model.tokenizer, text, state.recipe.legibility);
  });
}

void restore_legibility(Router::State& state) {
  constexpr std::size_t kRowsRead = 200;
  if (!state.keeps_rows()) return;
  const ExampleStore& store = state.examples;
  // Nothing shows what script such a router was trained on, so it goes on reading them all.
  if (!store.has_texts()) return;
  LegibilitySurvey survey(state.classifier.loaded->model.tokenizer);
  // The rows were shuffled in training.
  for (std::size_t row = 0; row < std::min(store.size(), kRowsRead); ++row) {
    if (store.route(row) != kNoRoute) survey.add(text_of(store.request(row)), store.route(row));
  }
  state.recipe.legibility = survey.result();
  mark_opaque_examples(state);
}

}  // namespace turnout::routing
