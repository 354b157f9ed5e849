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

// How far statistics of this many rows are trusted, from 0 to 1.
double trust_in(std::size_t rows);

// The same texts, row for row, as they are and amid words that should not matter.
struct Distractions {
  Matrix bare;
  Matrix distracted;
};

// Standardises each column, then shrinks the directions in which the rows of one route differ, and those in
// which distractions move a text. With few rows it is close to the identity.
Whitening fit_route_whitening(Matrix rows, std::span<const std::size_t> labels, std::size_t routes,
                              const Distractions& distractions, ThreadPool& pool);

}  // namespace turnout
