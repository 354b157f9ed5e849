// The factorisations, in double. Eigen is slow to compile, so it stays behind this header.
#pragma once

#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

struct Spectrum {
  std::vector<double> values;  // largest first
  Matrix vectors;              // of unit length, one a column
};

Spectrum symmetric_eigen(const Matrix& symmetric);

// For a positive definite covariance, the triangular P for which rows times P have unit covariance.
Matrix inverse_root(const Matrix& covariance);

// Solves `matrix` x = `values` for a positive definite matrix, of which the lower triangle is read row by
// row.
std::vector<double> solve_positive(std::vector<double> matrix, std::vector<double> values);

}  // namespace turnout::routing
