#include "heads/factorise.h"

#include <Eigen/Eigenvalues>

#include "base/fail.h"

namespace turnout {

Spectrum symmetric_eigen(const Matrix& symmetric) {
  const std::size_t size = symmetric.rows();
  const auto extent = static_cast<Eigen::Index>(size);
  const Eigen::Map<const Eigen::MatrixXf, 0, Eigen::OuterStride<>> view(
      symmetric.data(), extent, extent, Eigen::OuterStride<>(static_cast<Eigen::Index>(symmetric.stride())));
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(view.cast<double>());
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

}  // namespace turnout
