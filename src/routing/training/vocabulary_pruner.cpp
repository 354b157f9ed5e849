#include "routing/training/vocabulary_pruner.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "routing/training/recipes.h"

namespace turnout::routing {

VocabularyPruner::VocabularyPruner(const Router::State& state, const UpdatePlan& plan) : state_(state) {
  const ExampleStore& store = state.examples;
  if (plan.update.removed.empty() || !state.keeps_rows() || !store.has_texts()) return;
  std::unordered_set<std::int64_t> added;
  for (const UpdatePlan::Row& row : plan.rows) added.insert(hash_of(row.example->request));
  std::vector<Origin> origins = store.origins();
  for (const std::size_t row : plan.update.removed) {
    if (added.contains(store.hash(row))) continue;
    leaving_.push_back(row);
    origins[row] = Origin::kRemoved;
  }
  if (leaving_.empty()) return;
  const std::vector<std::int32_t> routes = store.routes();
  staying_.resize(state.info.routes.size() + 1);
  for (std::size_t row = 0; row < routes.size(); ++row) {
    if (origins[row] != Origin::kRemoved)
      (routes[row] < 0 ? staying_.back() : staying_[routes[row]]).push_back(row);
  }
}

std::shared_ptr<const Lexicon> VocabularyPruner::lexicon() const {
  const InputRecipe& recipe = state_.recipe;
  if (!recipe.spelling || leaving_.empty()) return recipe.spelling;
  Lexicon unshared;
  for (const std::size_t row : leaving_)
    for_texts_read(recipe, state_.examples.request(row), [&](std::string_view text) { unshared.add(text); });
  for (const std::vector<std::size_t>& rows : staying_) {
    for (const std::size_t row : rows) {
      for (const Message& message : state_.examples.request(row).messages)
        unshared.remove_words_of(message.content);
      if (unshared.empty()) return recipe.spelling;
    }
  }
  auto rest = std::make_shared<Lexicon>(*recipe.spelling);
  rest->remove_words_of(unshared);
  return rest;
}

std::vector<std::vector<std::int32_t>> VocabularyPruner::dropped_tokens() const {
  if (leaving_.empty()) return {};
  const auto tokens_of = [&](std::size_t row) {
    return read_request(state_.classifier.loaded->model.tokenizer, state_.recipe,
                        state_.examples.request(row))
        .prompt.ids;
  };
  const auto keep_unshared = [&](std::set<std::int32_t>& token_ids, std::size_t route) {
    for (auto row = staying_[route].begin(); row != staying_[route].end() && !token_ids.empty(); ++row) {
      for (const inference::TokenId token : tokens_of(*row)) token_ids.erase(token);
    }
  };
  const std::size_t routes = state_.info.routes.size();
  std::vector<std::set<std::int32_t>> own(routes + 1);
  for (const std::size_t row : leaving_) {
    const std::vector<inference::TokenId> tokens = tokens_of(row);
    own[std::min(state_.examples.route(row), routes)].insert(tokens.begin(), tokens.end());
  }
  std::set<std::int32_t> rare;
  for (std::size_t route = 0; route <= routes; ++route) {
    keep_unshared(own[route], route);
    rare.insert(own[route].begin(), own[route].end());
  }
  // A text that was corrected has left its tokens with its former routes too.
  const Head& head = *state_.classifier.stages.back().head;
  std::vector<std::vector<std::int32_t>> dropped(routes);
  for (std::size_t route = 0; route < routes; ++route) {
    std::set<std::int32_t> others;
    for (const std::int32_t token_id : rare) {
      if (head.has_token(route, token_id) && !own[route].contains(token_id)) others.insert(token_id);
    }
    keep_unshared(others, route);
    others.merge(own[route]);
    dropped[route].assign(others.begin(), others.end());
  }
  return dropped;
}

}  // namespace turnout::routing
