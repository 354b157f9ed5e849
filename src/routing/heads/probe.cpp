#include "routing/heads/probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "inference/kernels/dispatch.h"
#include "routing/linalg/solvers.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kRowsPerTask = 256;

// The parameters are the weights row by row, then the bias in units of `bias_unit`.
Probe unflatten(std::span<const float> parameters, std::size_t routes, float bias_unit) {
  const std::size_t features = parameters.size() / routes - 1;
  const auto bias = parameters.last(routes);
  Probe probe{Matrix(features, routes), {bias.begin(), bias.end()}};
  for (std::size_t i = 0; i < features; ++i)
    std::copy_n(&parameters[i * routes], routes, probe.weights[i].begin());
  for (float& value : probe.bias) value *= bias_unit;
  return probe;
}

std::vector<float> flatten(const Probe& probe, float bias_unit) {
  std::vector<float> parameters;
  for (std::size_t i = 0; i < probe.weights.rows(); ++i)
    parameters.insert(parameters.end(), probe.weights[i].begin(), probe.weights[i].end());
  for (const float value : probe.bias) parameters.push_back(value / bias_unit);
  return parameters;
}

// Measuring the bias in this unit gives it the same curvature as a weight, so that L-BFGS converges sooner.
float typical_value(const Matrix& rows) {
  double squares = 0;
  for (std::size_t row = 0; row < rows.rows(); ++row)
    squares += kernels::active().dot(rows[row].data(), rows[row].data(), rows.columns());
  return squares > 0
             ? static_cast<float>(std::sqrt(squares / static_cast<double>(rows.rows() * rows.columns())))
             : 1;
}

}  // namespace

std::vector<float> route_weights(std::span<const std::size_t> labels, std::size_t routes,
                                 const ProbeOptions& options) {
  std::vector<float> weights(routes, static_cast<float>(options.c));
  if (!options.balanced) return weights;
  std::vector<float> counts(routes);
  for (const std::size_t label : labels) ++counts[label];
  const float mean = static_cast<float>(labels.size()) / static_cast<float>(routes);
  for (std::size_t route = 0; route < routes; ++route) weights[route] *= mean / std::max(counts[route], 1.F);
  return weights;
}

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

Probe fit_probe(const Matrix& rows, std::span<const std::size_t> labels, std::size_t routes,
                const ProbeOptions& options, ThreadPool& pool) {
  const kernels::Kernels& kernels = kernels::active();
  const std::size_t features = rows.columns();
  const std::vector<float> weight_of = route_weights(labels, routes, options);
  const float bias_unit = typical_value(rows);
  std::vector<double> losses(rows.rows());

  const auto objective = [&](std::span<const float> parameters, std::span<float> gradient) {
    const Probe probe = unflatten(parameters, routes, bias_unit);
    Matrix errors = multiply(rows, probe.weights, pool);
    pool.for_ranges(rows.rows(), kRowsPerTask, [&](std::size_t begin, std::size_t end) {
      for (std::size_t row = begin; row < end; ++row) {
        float* const logits = errors[row].data();
        kernels.add(logits, probe.bias.data(), routes);
        const float own = logits[labels[row]];
        const float weight = weight_of[labels[row]];
        losses[row] = weight * (kernels.softmax(logits, routes) - own);
        logits[labels[row]] -= 1;
        for (std::size_t route = 0; route < routes; ++route) logits[route] *= weight;
      }
    });

    const Matrix slopes = multiply_transposed(rows, errors, pool);
    double penalty = 0;
    for (std::size_t i = 0; i < features; ++i) {
      const std::span<const float> weights = probe.weights[i];
      penalty += kernels.dot(weights.data(), weights.data(), routes);
      for (std::size_t route = 0; route < routes; ++route)
        gradient[i * routes + route] = slopes[i][route] + weights[route];
    }
    const std::span<float> bias_slopes = gradient.last(routes);
    kernels.column_moments(errors.data(), errors.stride(), rows.rows(), routes, bias_slopes.data(), nullptr);
    for (float& slope : bias_slopes) slope *= bias_unit * static_cast<float>(rows.rows());
    return std::accumulate(losses.begin(), losses.end(), 0.0) + penalty / 2;
  };
  std::vector<float> start = options.start != nullptr ? flatten(*options.start, bias_unit)
                                                      : std::vector<float>((features + 1) * routes);
  return unflatten(minimise(objective, std::move(start), options.tolerance), routes, bias_unit);
}

}  // namespace turnout::routing
