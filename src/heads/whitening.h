#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "heads/matrix.h"

namespace turnout {

// z = (x - mean) projection
struct Whitening {
  std::vector<float> mean;
  Matrix projection;  // [features][components]

  static Whitening load(const TensorMap& tensors, std::size_t features);
  TensorMap tensors() const;

  std::vector<float> apply(std::span<const float> row) const;
  Matrix apply(Matrix rows, ThreadPool& pool) const;
};

// Standardises each column, then keeps the leading principal components, each scaled to unit variance.
// There are fewer than `components` if the rows span fewer directions, but at least one.
Whitening fit_pca_whitening(Matrix rows, std::size_t components, ThreadPool& pool);

}  // namespace turnout
