// The factorisations, in double. Eigen is slow to compile, so it stays behind this header.
#pragma once

#include <vector>

#include "heads/matrix.h"

namespace turnout {

struct Spectrum {
  std::vector<double> values;  // largest first
  Matrix vectors;              // of unit length, one a column
};

Spectrum symmetric_eigen(const Matrix& symmetric);

}  // namespace turnout
