#include "routing/outcomes/estimates.h"

#include <algorithm>
#include <cmath>

namespace turnout::routing {

Estimates::Estimates(const OutcomeTable& table, std::span<const Forecast> forecasts,
                     const ShareScored& share_scored)
    : cells_(table.rows.size() * table.models.size()), counts_(table.models.size()) {
  constexpr double kMinChance = 1e-3;
  for (std::size_t model = 0; model < models(); ++model) {
    counts_[model] = static_cast<double>(table.count(model));
    std::vector<double> weights(rows());
    double covered = 0;
    double total = 0;
    for (std::size_t row = 0; row < rows(); ++row) {
      const double share = share_scored(row, model);
      if (share == 0) continue;
      ++covered;
      const OutcomeTable::Cell& cell = table.rows[row].cells[model];
      if (cell.score) total += weights[row] = 1 / std::max(cell.chance.value_or(share), kMinChance);
    }
    for (std::size_t row = 0; row < rows(); ++row) {
      // Scaled to a mean of 1, the weights also make up for calls that nobody scored.
      const double weight = total > 0 ? weights[row] * covered / total : 0;
      const auto corrected = [weight](double guess, std::optional<double> known) {
        return std::lerp(guess, known.value_or(guess), weight);
      };
      const OutcomeTable::Cell& cell = table.rows[row].cells[model];
      const Forecast::OfModel& guess = forecasts[row].models[model];
      cells_[row * models() + model] = {corrected(guess.quality, cell.score),
                                        corrected(guess.cost, cell.cost)};
    }
  }
}

PolicyValue Estimates::value_of(std::span<const std::size_t> choices, std::size_t reference) const {
  const auto count = static_cast<double>(rows());
  PolicyValue value{.shares = std::vector<double>(models())};
  Cell base;
  for (std::size_t row = 0; row < rows(); ++row) {
    value.quality += score(row, choices[row]);
    value.cost += cost(row, choices[row]);
    base.score += score(row, reference);
    base.cost += cost(row, reference);
    ++value.shares[choices[row]];
  }
  if (base.score > 0) value.kept = value.quality / base.score;
  if (base.cost > 0) value.saving = 1 - value.cost / base.cost;

  Cell squares;
  for (std::size_t row = 0; row < rows(); ++row) {
    squares.score += std::pow(score(row, choices[row]) - value.kept * score(row, reference), 2);
    squares.cost += std::pow(cost(row, choices[row]) - (1 - value.saving) * cost(row, reference), 2);
  }
  // A few scores that all agree would give no error, so each model is allowed one surprise.
  for (std::size_t model = 0; model < models(); ++model) {
    const double moved = model == reference ? count - value.shares[model] : value.shares[model];
    squares.score += std::pow(moved / std::max(counts_[model], 1.0), 2);
    value.shares[model] /= count;
  }
  value.kept_error = std::sqrt(squares.score) / std::max(base.score, 1.0);
  if (base.cost > 0) value.saving_error = std::sqrt(squares.cost) / base.cost;
  value.quality = std::clamp(value.quality / count, 0.0, 1.0);
  value.cost = std::max(value.cost / count, 0.0);
  return value;
}

PolicyValue Estimates::value_of_model(std::size_t model, std::size_t reference) const {
  return value_of(std::vector<std::size_t>(rows(), model), reference);
}

}  // namespace turnout::routing
