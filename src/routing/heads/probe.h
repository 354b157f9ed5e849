#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

// Multinomial logistic regression: logits = x weights + bias.
struct Probe {
  Matrix weights;  // [features][routes]
  std::vector<float> bias;

  static Probe load(const TensorMap& tensors, std::size_t features, std::size_t routes);
  TensorMap tensors() const;

  std::size_t parameters() const { return (weights.rows() + 1) * weights.columns(); }
  std::vector<float> logits(std::span<const float> row) const;
};

struct ProbeOptions {
  double c = 1;
  bool balanced = false;  // weights the rows so that every route counts alike
  // How near the best weights to get, as a share of their norm. The penalty's curvature is 1, so the
  // gradient's norm bounds that distance.
  float tolerance = 0.01F;
  const Probe* start = nullptr;  // weights of the same shape to start from, in place of zeros
};

// What the cross-entropy of a row of each route is multiplied by.
std::vector<float> route_weights(std::span<const std::size_t> labels, std::size_t routes,
                                 const ProbeOptions& options);

// Minimises c * (the sum of the rows' cross-entropies) + |weights|^2 / 2.
Probe fit_probe(const Matrix& rows, std::span<const std::size_t> labels, std::size_t routes,
                const ProbeOptions& options, ThreadPool& pool);

// fit_probe() by sampled softmax, for many routes, in time that grows with the rows and not with rows times
// routes. A route's rows are scored against `rivals` others: mostly the nearest, and a few that stand for all
// the rest. It has no bias, and takes no `start`. There are more routes than `rivals`, and each has a row.
Probe fit_sampled_probe(Matrix rows, std::span<const std::size_t> labels, std::size_t routes,
                        const ProbeOptions& options, ThreadPool& pool, std::size_t rivals = 35);

}  // namespace turnout::routing
