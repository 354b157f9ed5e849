// Factorisations, in double, and L-BFGS. Eigen is slow to compile, so it stays behind this header.
#pragma once

#include <functional>
#include <span>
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

// Solves `matrix` x = `values`. The matrix is positive definite and row-major; its lower triangle is read.
std::vector<double> solve_positive(std::vector<double> matrix, std::vector<double> values);

// Returns the value at `x` and writes the gradient.
using Objective = std::function<double(std::span<const float> x, std::span<float> gradient)>;

// L-BFGS, until |gradient| <= tolerance * |x|, rounding stalls it, or 1,000 iterations pass.
// Returns the best point seen. It keeps two vectors for each step of `history`.
std::vector<float> minimise(const Objective& objective, std::vector<float> start, float tolerance,
                            int history = 10);

}  // namespace turnout::routing
