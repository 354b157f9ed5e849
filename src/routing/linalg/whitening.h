#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

// z = (x - mean) projection, or, with no projection, (x - mean) * scale column by column.
struct Whitening {
  std::vector<float> mean;
  Matrix projection;  // [features][components]
  std::vector<float> scale{};

  static Whitening load(const TensorMap& tensors, std::size_t features);
  TensorMap tensors() const;

  std::size_t size() const { return scale.empty() ? projection.columns() : scale.size(); }
  std::vector<float> apply(std::span<const float> row) const;
  Matrix apply(Matrix rows, ThreadPool& pool) const;
};

// Gives each column a mean of 0 and a variance of 1.
Whitening fit_scaler(const Matrix& rows);

// Centres the rows and keeps their leading principal components, at the variance that they have.
Whitening fit_pca(Matrix rows, std::size_t components, ThreadPool& pool);

// Standardises each column, then keeps the leading principal components, each scaled to unit variance.
// There are fewer than `components` if the rows span fewer directions, but at least one.
Whitening fit_pca_whitening(Matrix rows, std::size_t components, ThreadPool& pool);

// How far statistics of this many rows are trusted, from 0 to 1.
double trust_in(std::size_t rows);

// The same texts, row for row, as they are and amid words that should not matter.
struct AugmentedPairs {
  Matrix bare;
  Matrix augmented;
};

// Standardises each column, then shrinks the directions in which the rows of one route differ, and those in
// which augmentation moves a text. With few rows it is close to the identity.
Whitening fit_route_whitening(Matrix rows, std::span<const std::size_t> labels, std::size_t routes,
                              const AugmentedPairs& augmentations, ThreadPool& pool);

}  // namespace turnout::routing
