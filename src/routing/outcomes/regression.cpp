#include "routing/outcomes/regression.h"

#include <algorithm>
#include <numeric>

#include "routing/heads/fitter.h"
#include "routing/linalg/solvers.h"

namespace turnout::routing {
namespace {

// X'X and X'y of some rows.
struct NormalEquations {
  explicit NormalEquations(std::size_t size) : gram(size * size), moment(size) {}

  // A block at a time, since a float sum over very many rows would lose the penalty in its rounding.
  void add(const Matrix& inputs, const Targets& targets, std::span<const std::size_t> rows,
           ThreadPool& pool) {
    constexpr std::size_t kBlockRows = 2048;
    const std::size_t size = moment.size();
    for (std::size_t first = 0; first < rows.size(); first += kBlockRows) {
      const Matrix block = inputs.select_rows(rows.subspan(first, std::min(kBlockRows, rows.size() - first)));
      const Matrix product = multiply_transposed(block, block, pool);
      for (std::size_t i = 0; i < size; ++i) {
        for (std::size_t j = 0; j < size; ++j) gram[i * size + j] += product[i][j];
      }
    }
    for (const std::size_t row : rows) {
      for (std::size_t i = 0; i < size; ++i) moment[i] += inputs[row][i] * targets[row].value_or(0);
    }
  }

  std::vector<double> gram;
  std::vector<double> moment;
};

// `left_out` is a fold, or kFolds for none.
std::vector<float> solve_ridge(std::span<const NormalEquations> by_fold, std::size_t left_out,
                               double penalty) {
  const std::size_t size = by_fold[0].moment.size();
  NormalEquations sum(size);
  for (std::size_t fold = 0; fold < by_fold.size(); ++fold) {
    if (fold == left_out) continue;
    std::ranges::transform(sum.gram, by_fold[fold].gram, sum.gram.begin(), std::plus());
    std::ranges::transform(sum.moment, by_fold[fold].moment, sum.moment.begin(), std::plus());
  }
  for (std::size_t i = 0; i < size; ++i) sum.gram[i * size + i] += penalty;
  const std::vector<double> weights = solve_positive(std::move(sum.gram), std::move(sum.moment));
  return {weights.begin(), weights.end()};
}

// A regression for each penalty.
std::vector<Regression> ridge_path(const Matrix& inputs, std::span<const int> folds, const Targets& targets,
                                   std::span<const double> penalties, ThreadPool& pool) {
  std::vector<std::vector<std::size_t>> known(kFolds);
  for (std::size_t row = 0; row < targets.size(); ++row) {
    if (targets[row]) known[folds[row]].push_back(row);
  }
  std::vector<NormalEquations> by_fold;
  for (const auto& rows : known) by_fold.emplace_back(inputs.columns()).add(inputs, targets, rows, pool);

  std::vector<Regression> path(penalties.size(), {{}, std::vector<float>(targets.size())});
  pool.for_each(penalties.size() * (kFolds + 1), [&](std::size_t task) {
    const std::size_t step = task / (kFolds + 1);
    const std::size_t left_out = task % (kFolds + 1);
    const std::vector<float> weights = solve_ridge(by_fold, left_out, penalties[step]);
    if (left_out == kFolds) path[step].weights = weights;
    for (std::size_t row = 0; row < targets.size(); ++row) {
      if (folds[row] == static_cast<int>(left_out))
        path[step].held_out[row] =
            std::inner_product(weights.begin(), weights.end(), inputs[row].begin(), 0.F);
    }
  });
  return path;
}

// A regression for each of the targets, at the one penalty that does best for them all.
std::vector<Regression> best_ridges(const Matrix& inputs, std::span<const int> folds,
                                    std::span<const Targets> all, std::span<const double> penalties,
                                    ThreadPool& pool) {
  std::vector<std::vector<Regression>> by_penalty(penalties.size());
  std::vector<double> errors(penalties.size());
  for (const Targets& targets : all) {
    std::vector<Regression> path = ridge_path(inputs, folds, targets, penalties, pool);
    for (std::size_t step = 0; step < path.size(); ++step) {
      for (std::size_t row = 0; row < targets.size(); ++row) {
        const double guess = path[step].held_out[row];
        const double error = targets[row].value_or(guess) - guess;
        errors[step] += error * error;
      }
      by_penalty[step].push_back(std::move(path[step]));
    }
  }
  return std::move(by_penalty[std::ranges::min_element(errors) - errors.begin()]);
}

std::optional<double> mean_of_known(const Targets& targets) {
  double sum = 0;
  double count = 0;
  for (const std::optional<double>& target : targets) {
    sum += target.value_or(0);
    count += target ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

}  // namespace

std::vector<Regression> regress_jointly(const Matrix& inputs, std::span<const int> folds,
                                        std::span<const Targets> by_model, std::span<const double> penalties,
                                        ThreadPool& pool) {
  std::vector<Targets> rest(by_model.begin(), by_model.end());
  std::vector<double> means;
  for (Targets& targets : rest) {
    means.push_back(mean_of_known(targets).value_or(0));
    for (std::optional<double>& target : targets) {
      if (target) *target -= means.back();
    }
  }
  Targets common(inputs.rows());
  Targets of_row(rest.size());
  for (std::size_t row = 0; row < common.size(); ++row) {
    for (std::size_t model = 0; model < rest.size(); ++model) of_row[model] = rest[model][row];
    common[row] = mean_of_known(of_row);
  }
  const Regression shared = best_ridges(inputs, folds, {&common, 1}, penalties, pool)[0];
  for (Targets& targets : rest) {
    for (std::size_t row = 0; row < targets.size(); ++row) {
      if (std::optional<double>& target = targets[row]) *target -= shared.held_out[row];
    }
  }

  std::vector<Regression> fits = best_ridges(inputs, folds, rest, penalties, pool);
  for (std::size_t model = 0; model < fits.size(); ++model) {
    auto& [weights, held_out] = fits[model];
    const auto mean = static_cast<float>(means[model]);
    std::ranges::transform(weights, shared.weights, weights.begin(), std::plus());
    weights.back() += mean / kConstantInput;
    for (std::size_t row = 0; row < held_out.size(); ++row) held_out[row] += shared.held_out[row] + mean;
  }
  return fits;
}

}  // namespace turnout::routing
