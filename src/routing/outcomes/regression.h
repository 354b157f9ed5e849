// Ridge regression on a target for each model, of which a row may have only some.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

// The last input of every row. It is large so that the penalty hardly holds the intercept back.
inline constexpr float kConstantInput = 10;

using Targets = std::vector<std::optional<double>>;  // by row

struct Regression {
  std::vector<float> weights;
  std::vector<float> held_out;  // by row, from a fit without the row's fold
};

// One regression for each model. What the models have in common, such as that a prompt is hard, is learned
// from all the rows, and then how each differs from that. Cross-validation chooses among the penalties for
// each step, so a difference that the rows cannot show is shrunk away.
std::vector<Regression> regress_jointly(const Matrix& inputs, std::span<const int> folds,
                                        std::span<const Targets> by_model, std::span<const double> penalties,
                                        ThreadPool& pool);

}  // namespace turnout::routing
