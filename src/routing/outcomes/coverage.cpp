#include "routing/outcomes/coverage.h"

#include <algorithm>
#include <functional>

namespace turnout::routing {

Matrix coverage_of(const OutcomeTable& table, std::span<const std::size_t> centres, const Matrix& nearness) {
  // A neighbourhood in which a model would have 8 scores by chance has under 2 only once in 300 times.
  constexpr float kExpectedScores = 8;
  constexpr float kMinScores = 2;
  // In a large log it is wider than that, so that a little exploration counts as trying a model.
  constexpr float kShareOfPrompts = 0.05F;
  constexpr float kEnoughPrompts = 300;

  const std::size_t models = table.models.size();
  std::vector<float> prompts(nearness.rows());
  Matrix scores(nearness.rows(), models);
  for (std::size_t row = 0; row < centres.size(); ++row) {
    ++prompts[centres[row]];
    for (std::size_t model = 0; model < models; ++model)
      scores[centres[row]][model] += table.rows[row].cells[model].score ? 1.F : 0.F;
  }
  const auto all = static_cast<float>(centres.size());
  std::vector<float> wanted(models);
  for (std::size_t model = 0; model < models; ++model) {
    wanted[model] = std::max(kExpectedScores * all / static_cast<float>(table.count(model)),
                             std::min(kShareOfPrompts * all, kEnoughPrompts));
  }

  Matrix coverage(nearness.rows(), models);
  for (std::size_t centre = 0; centre < nearness.rows(); ++centre) {
    std::vector<std::size_t> around = indices(nearness.rows());
    std::ranges::stable_sort(around, std::greater(),
                             [&](std::size_t other) { return nearness[centre][other]; });
    for (std::size_t model = 0; model < models; ++model) {
      float seen = 0;
      float scored = 0;
      for (std::size_t i = 0; i < around.size() && seen < wanted[model]; ++i) {
        seen += prompts[around[i]];
        scored += scores[around[i]][model];
      }
      coverage[centre][model] = scored >= kMinScores ? scored / seen : 0;
    }
  }
  return coverage;
}

}  // namespace turnout::routing
