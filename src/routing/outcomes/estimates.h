// What a way of choosing would have scored and cost on a table, even one that lacks most of its cells.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "routing/outcomes/model_ranking.h"
#include "routing/outcomes/outcome_table.h"

namespace turnout::routing {

inline constexpr double kErrorsIn95 = 1.96;  // standard errors on each side of a 95% interval

// Means over some rows, beside those of a reference model.
struct PolicyValue {
  double quality = 0;
  double cost = 0;
  double kept = 1;  // quality over the reference's
  double kept_error = 0;
  double saving = 0;  // the share of the reference's cost
  double saving_error = 0;
  std::vector<double> shares{};  // by model
};

// A doubly robust estimate of every cell: the forecast, plus its error where the cell is known, divided by
// the chance of that. Its mean is right if either the forecasts or the chances are. A whole table is left as
// it is.
class Estimates {
 public:
  // The share of prompts like a row's that have the model's score. It serves where the log has no chance.
  using ShareScored = std::function<double(std::size_t row, std::size_t model)>;

  // The forecasts are by row, and come from fits that did not see it.
  Estimates(const OutcomeTable& table, std::span<const Forecast> forecasts, const ShareScored& share_scored);

  std::size_t rows() const { return cells_.size() / counts_.size(); }
  std::size_t models() const { return counts_.size(); }
  double score(std::size_t row, std::size_t model) const { return cells_[row * models() + model].score; }
  double cost(std::size_t row, std::size_t model) const { return cells_[row * models() + model].cost; }
  void assume_score(std::size_t row, std::size_t model, double score) {
    cells_[row * models() + model].score = score;
  }

  // `choices` is by row.
  PolicyValue value_of(std::span<const std::size_t> choices, std::size_t reference) const;
  PolicyValue value_of_model(std::size_t model, std::size_t reference) const;

 private:
  struct Cell {
    double score = 0;
    double cost = 0;
  };

  std::vector<Cell> cells_;
  std::vector<double> counts_;  // of known scores, by model
};

}  // namespace turnout::routing
