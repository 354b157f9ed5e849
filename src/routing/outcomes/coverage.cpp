#include "routing/outcomes/coverage.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace turnout::routing {
namespace {

constexpr float kMinScores = 2;
constexpr float kNearlyAll = 0.9F;

// What some prompts have of one model.
struct Trials {
  float prompts = 0;
  float scored = 0;
  float by_chance = 0;  // scored after a pick whose probability is known

  void add(const Trials& more) {
    prompts += more.prompts;
    scored += more.scored;
    by_chance += more.by_chance;
  }
};

// A few scores where chance would give many are strays from another kind of prompt, unless the log says that
// they were picked at random.
bool was_tried(const Trials& around, float usual_share) {
  constexpr float kDeviations = 3.5F;
  const float expected = usual_share * around.prompts;
  const float needed = std::min(expected / 2, expected - kDeviations * std::sqrt(expected));
  return around.scored >= std::max(kMinScores, needed) || around.by_chance >= kMinScores;
}

}  // namespace

Coverage coverage_of(const OutcomeTable& table, std::span<const std::size_t> centres,
                     const Matrix& nearness) {
  // A neighbourhood in which a model would have 8 scores by chance has under 2 only once in 300 times.
  constexpr float kExpectedScores = 8;
  // In a large log it is wider than that, so that a little exploration counts as trying a model.
  constexpr float kShareOfPrompts = 0.05F;
  constexpr float kEnoughPrompts = 300;

  std::vector<std::vector<std::size_t>> nearest_first(nearness.rows(), indices(nearness.rows()));
  for (std::size_t centre = 0; centre < nearness.rows(); ++centre) {
    std::ranges::stable_sort(nearest_first[centre], std::greater(),
                             [&](std::size_t other) { return nearness[centre][other]; });
  }
  const auto all = static_cast<float>(centres.size());
  Coverage coverage{{nearness.rows(), table.models.size()}, {nearness.rows(), table.models.size()}};
  for (std::size_t model = 0; model < table.models.size(); ++model) {
    std::vector<Trials> at(nearness.rows());
    for (std::size_t row = 0; row < centres.size(); ++row) {
      const OutcomeTable::Cell& cell = table.rows[row].cells[model];
      at[centres[row]].add({1, cell.score ? 1.F : 0.F, cell.chance ? 1.F : 0.F});
    }
    const float share = static_cast<float>(table.count(model)) / all;
    const float wanted = std::max(kExpectedScores / share, std::min(kShareOfPrompts * all, kEnoughPrompts));
    float prompts_tried = 0;
    for (std::size_t centre = 0; centre < at.size(); ++centre) {
      Trials around;
      for (std::size_t i = 0; i < at.size() && around.prompts < wanted; ++i)
        around.add(at[nearest_first[centre][i]]);
      if (!was_tried(around, share)) continue;
      prompts_tried += at[centre].prompts;
      const float scored = coverage.tried[centre][model] = around.scored / around.prompts;
      if (scored >= kNearlyAll || around.by_chance >= kMinScores) coverage.comparable[centre][model] = scored;
    }
    for (std::size_t centre = 0; prompts_tried >= kNearlyAll * all && centre < at.size(); ++centre)
      coverage.comparable[centre][model] = coverage.tried[centre][model];
  }
  return coverage;
}

}  // namespace turnout::routing
