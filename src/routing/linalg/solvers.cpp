#include "routing/linalg/solvers.h"

#include <limits>
#include <stdexcept>

#include <LBFGS.h>
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "base/fail.h"
#include "turnout/error.h"

namespace turnout::routing {
namespace {

Eigen::MatrixXd in_double(const Matrix& symmetric) {
  const auto extent = static_cast<Eigen::Index>(symmetric.rows());
  const Eigen::OuterStride<> stride(static_cast<Eigen::Index>(symmetric.stride()));
  return Eigen::Map<const Eigen::MatrixXf, 0, Eigen::OuterStride<>>(symmetric.data(), extent, extent, stride)
      .cast<double>();
}

Eigen::LLT<Eigen::MatrixXd> cholesky(const Eigen::MatrixXd& matrix) {
  Eigen::LLT<Eigen::MatrixXd> factors(matrix);
  if (factors.info() != Eigen::Success)
    fail("a matrix that should be positive definite is not; train the router again");
  return factors;
}

}  // namespace

Spectrum symmetric_eigen(const Matrix& symmetric) {
  const std::size_t size = symmetric.rows();
  const auto extent = static_cast<Eigen::Index>(size);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(in_double(symmetric));
  if (solver.info() != Eigen::Success)
    fail("the features' covariance has no eigenvalues; try another layer or model");

  Spectrum spectrum{std::vector<double>(size), Matrix(size, size)};
  for (std::size_t column = 0; column < size; ++column) {
    const Eigen::Index ascending = extent - 1 - static_cast<Eigen::Index>(column);
    spectrum.values[column] = solver.eigenvalues()(ascending);
    const double* vector = solver.eigenvectors().col(ascending).data();
    for (std::size_t row = 0; row < size; ++row)
      spectrum.vectors[row][column] = static_cast<float>(vector[row]);
  }
  return spectrum;
}

Matrix inverse_root(const Matrix& covariance) {
  const std::size_t size = covariance.rows();
  Eigen::MatrixXd inverse =
      Eigen::MatrixXd::Identity(static_cast<Eigen::Index>(size), static_cast<Eigen::Index>(size));
  cholesky(in_double(covariance)).matrixL().solveInPlace(inverse);
  // Eigen stores columns, so copying in order transposes.
  Matrix root(size, size);
  for (std::size_t i = 0; i < size * size; ++i)
    root[i / size][i % size] = static_cast<float>(inverse.data()[i]);
  return root;
}

std::vector<double> solve_positive(std::vector<double> matrix, std::vector<double> values) {
  const auto size = static_cast<Eigen::Index>(values.size());
  Eigen::Map<Eigen::VectorXd> solution(values.data(), size);
  solution = cholesky(Eigen::Map<Eigen::MatrixXd>(matrix.data(), size, size).transpose())
                 .solve(Eigen::VectorXd(solution));
  return values;
}

std::vector<float> minimise(const Objective& objective, std::vector<float> start, float tolerance,
                            int history) {
  std::vector<float>& best = start;
  double lowest = std::numeric_limits<double>::infinity();
  auto evaluate = [&](const Eigen::VectorXf& x, Eigen::VectorXf& gradient) {
    const double value = objective({x.data(), best.size()}, {gradient.data(), best.size()});
    if (value < lowest) {
      lowest = value;
      best.assign(x.data(), x.data() + x.size());
    }
    return static_cast<float>(value);
  };

  LBFGSpp::LBFGSParam<float> parameters;
  parameters.m = history;
  parameters.epsilon_rel = tolerance;
  parameters.max_iterations = 1000;
  parameters.linesearch = LBFGSpp::LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
  // Stops once the value has settled to float precision.
  parameters.past = 3;
  parameters.delta = 1e-6F;
  Eigen::VectorXf x = Eigen::Map<const Eigen::VectorXf>(best.data(), static_cast<Eigen::Index>(best.size()));
  float value = 0;
  // LBFGS++ throws either standard exception when its line search stalls.
  try {
    LBFGSpp::LBFGSSolver<float, LBFGSpp::LineSearchBacktracking>(parameters).minimize(evaluate, x, value);
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error&) {
    return start;
  } catch (const std::logic_error&) {
    return start;
  }
  return start;
}

}  // namespace turnout::routing
