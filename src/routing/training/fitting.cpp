#include "routing/training/fitting.h"

#include <algorithm>
#include <set>

#include "routing/linalg/matrix.h"
#include "routing/training/learning.h"

namespace turnout::routing {

FitRows arrange(std::span<const Example> examples, std::span<const ExampleStore::Identity> identities,
                StaysOut stays_out) {
  std::set<std::optional<std::string>> fitted_routes{std::nullopt};
  for (std::size_t i = 0; i < examples.size(); ++i) {
    if (!stays_out(identities[i].history)) fitted_routes.insert(examples[i].route);
  }
  const auto is_fitted = [&](std::size_t i) {
    return !stays_out(identities[i].history) || !fitted_routes.contains(examples[i].route);
  };
  std::vector<std::size_t> order = indices(examples.size());
  FitRows rows;
  rows.fitted = std::stable_partition(order.begin(), order.end(), is_fitted) - order.begin();
  for (const std::size_t i : order) {
    rows.add(examples[i], identities[i]);
    rows.identities.back().history.unfitted = false;
  }
  return rows;
}

Router::State with_remaining_rows(const Router& fitted, const FitRows& rows, std::int64_t free_id,
                                  const ProgressCallback& progress) {
  Router::State state = Router::State::of(fitted);
  const auto first_left = static_cast<std::ptrdiff_t>(rows.fitted);
  // Until identified() replaces them, the store's ids are places in this list.
  std::vector<ExampleStore::Identity> identities(rows.identities.begin(),
                                                 rows.identities.begin() + first_left);
  if (rows.fitted < rows.examples.size()) {
    identities.resize(state.examples.free_id());
    identities.insert(identities.end(), rows.identities.begin() + first_left, rows.identities.end());
    const Lesson lesson{.examples = {rows.examples.begin() + first_left, rows.examples.end()}, .time = 0};
    state = Router::State::of(learn(fitted, lesson, progress, Replay{.keeps_accuracies = true}));
  }
  state.examples = state.examples.identified(identities, free_id);
  count_changes(state.examples, state.info);
  return state;
}

}  // namespace turnout::routing
