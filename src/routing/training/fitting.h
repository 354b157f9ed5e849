// Which examples a fit sees, and which are only looked up afterwards. Training and refits share this.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "routing/router/state.h"

namespace turnout::routing {

// Examples with their ids and histories. The first `fitted` are fitted on, and the rest only looked up.
struct FitRows {
  std::vector<Example> examples;
  std::vector<ExampleStore::Identity> identities;
  std::size_t fitted = 0;

  void add(const Example& example, const ExampleStore::Identity& identity) {
    examples.push_back(example);
    identities.push_back(identity);
  }
  std::span<const Example> to_fit() const { return std::span(examples).first(fitted); }
};

using StaysOut = bool (*)(const History& history);

// Mistakes are no fair sample of a route: they lie at its borders, and a whitening and a probe that are
// fitted on them get worse. So corrections stay out of the fit, unless they were drawn from the traffic
// before anyone knew them for mistakes.
inline bool is_correction(const History& history) {
  return history.correction && history.draw == Draw::kNone;
}

// Moves the rows that stay out of the fit to the end, unless their route has nothing else.
FitRows arrange(std::span<const Example> examples, std::span<const ExampleStore::Identity> identities,
                StaysOut stays_out);

// Teaches a fitted router the rows that stayed out, and gives all rows their ids and histories. Names and
// descriptions get ids from `free_id` on.
Router::State with_remaining_rows(const Router& fitted, const FitRows& rows, std::int64_t free_id,
                                  const ProgressCallback& progress);

}  // namespace turnout::routing
