#include "heads/probe.h"

#include <algorithm>
#include <numeric>

#include "heads/minimise.h"
#include "kernels/dispatch.h"

namespace turnout {
namespace {

constexpr std::size_t kRowsPerTask = 256;

// The parameters are the weights row by row, then the bias.
Probe unflatten(std::span<const float> parameters, std::size_t routes) {
  const std::size_t features = parameters.size() / routes - 1;
  const auto bias = parameters.last(routes);
  Probe probe{Matrix(features, routes), {bias.begin(), bias.end()}};
  for (std::size_t i = 0; i < features; ++i)
    std::copy_n(&parameters[i * routes], routes, probe.weights[i].begin());
  return probe;
}

}  // namespace

Probe Probe::load(const TensorMap& tensors, std::size_t features, std::size_t routes) {
  return {Matrix::load(tensors, "weights", features, routes), load_vector(tensors, "bias", routes)};
}

TensorMap Probe::tensors() const {
  return {{"weights", weights.tensor()}, {"bias", vector_tensor(bias)}};
}

std::vector<float> Probe::logits(std::span<const float> row) const {
  std::vector<float> out = multiply(row, weights);
  kernels::active().add(out.data(), bias.data(), bias.size());
  return out;
}

Probe fit_probe(const Matrix& rows, std::span<const std::size_t> labels, std::size_t routes, double c,
                ThreadPool& pool) {
  const kernels::Kernels& kernels = kernels::active();
  const std::size_t features = rows.columns();
  const auto scale = static_cast<float>(c);
  std::vector<double> losses(rows.rows());

  const auto objective = [&](std::span<const float> parameters, std::span<float> gradient) {
    const Probe probe = unflatten(parameters, routes);
    Matrix errors = multiply(rows, probe.weights, pool);
    pool.for_ranges(rows.rows(), kRowsPerTask, [&](std::size_t begin, std::size_t end) {
      for (std::size_t row = begin; row < end; ++row) {
        float* const logits = errors[row].data();
        kernels.add(logits, probe.bias.data(), routes);
        const float own = logits[labels[row]];
        losses[row] = kernels.softmax(logits, routes) - own;
        logits[labels[row]] -= 1;
      }
    });

    const Matrix slopes = multiply_transposed(rows, errors, pool);
    double penalty = 0;
    for (std::size_t i = 0; i < features; ++i) {
      const std::span<const float> weights = probe.weights[i];
      penalty += kernels.dot(weights.data(), weights.data(), routes);
      for (std::size_t route = 0; route < routes; ++route)
        gradient[i * routes + route] = scale * slopes[i][route] + weights[route];
    }
    const std::span<float> bias_slopes = gradient.last(routes);
    kernels.column_moments(errors.data(), errors.stride(), rows.rows(), routes, bias_slopes.data(), nullptr);
    for (float& slope : bias_slopes) slope *= scale * static_cast<float>(rows.rows());
    return c * std::accumulate(losses.begin(), losses.end(), 0.0) + penalty / 2;
  };
  // The penalty's curvature is 1, so the gradient's norm bounds the distance from the best weights.
  constexpr float kTolerance = 0.01F;
  return unflatten(minimise(objective, std::vector<float>((features + 1) * routes), kTolerance), routes);
}

}  // namespace turnout
