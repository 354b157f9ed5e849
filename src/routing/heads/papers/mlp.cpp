#include "routing/heads/papers/mlp.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "inference/kernels/dispatch.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kBatch = 64;
constexpr std::size_t kMinSteps = 300;
constexpr float kLearningRate = 2e-3F;
constexpr float kWeightDecay = 0.01F;
constexpr float kMeanDecay = 0.9F;
constexpr float kSquareDecay = 0.999F;

void rectify(std::span<float> values) {
  for (float& value : values) value = std::max(value, 0.F);
}

// One layer as it is trained. The last row of each matrix of moments is the bias's.
class Layer {
 public:
  Layer(std::size_t inputs, std::size_t outputs, Random& random)
      : probe_{Matrix(inputs, outputs), std::vector<float>(outputs)},
        means_(inputs + 1, outputs),
        squares_(inputs + 1, outputs) {
    const double bound = 1 / std::sqrt(static_cast<double>(inputs));
    for (std::size_t i = 0; i < inputs; ++i) {
      for (float& weight : probe_.weights[i]) weight = static_cast<float>((2 * random.share() - 1) * bound);
    }
  }

  const Probe& probe() const { return probe_; }

  Matrix forward(const Matrix& inputs, ThreadPool& pool) const {
    Matrix outputs = multiply(inputs, probe_.weights, pool);
    for (std::size_t row = 0; row < outputs.rows(); ++row)
      kernels::active().add(outputs[row].data(), probe_.bias.data(), outputs.columns());
    return outputs;
  }

  // `errors` are the slopes of each row's loss in the outputs. Adam does not mind their scale.
  void learn(const Matrix& inputs, const Matrix& errors, float rate, std::size_t step, ThreadPool& pool) {
    Matrix slopes = multiply_transposed(inputs, errors, pool);
    std::vector<float> bias_slopes(errors.columns());
    for (std::size_t row = 0; row < errors.rows(); ++row)
      kernels::active().add(bias_slopes.data(), errors[row].data(), errors.columns());
    slopes.append_row(bias_slopes);

    const auto unbiased = [&](double decay) { return 1 - std::pow(decay, static_cast<double>(step + 1)); };
    const auto stride = static_cast<float>(rate * std::sqrt(unbiased(kSquareDecay)) / unbiased(kMeanDecay));
    for (std::size_t i = 0; i < slopes.rows(); ++i) {
      const bool is_bias = i == inputs.columns();
      const float kept = is_bias ? 1 : 1 - rate * kWeightDecay;
      float* const values = is_bias ? probe_.bias.data() : probe_.weights[i].data();
      const float* const slope = slopes[i].data();
      float* const mean = means_[i].data();
      float* const square = squares_[i].data();
      for (std::size_t j = 0; j < errors.columns(); ++j) {
        // The small terms keep a dead unit's moments from decaying into slow subnormal numbers.
        mean[j] = kMeanDecay * mean[j] + (1 - kMeanDecay) * slope[j] + 1e-20F;
        square[j] = kSquareDecay * square[j] + (1 - kSquareDecay) * slope[j] * slope[j] + 1e-16F;
        values[j] = kept * values[j] - stride * mean[j] / std::sqrt(square[j]);
      }
    }
  }

 private:
  Probe probe_;
  Matrix means_;
  Matrix squares_;
};

}  // namespace

Network Network::load(const TensorMap& tensors, std::size_t features, std::size_t routes) {
  Network network;
  if (tensors.contains("hidden.bias")) {
    const std::size_t units = last_extent(tensors, "hidden.bias");
    network.hidden = Probe::load(under_prefix(tensors, "hidden."), features, units);
    features = units;
  }
  network.output = Probe::load(under_prefix(tensors, "probe."), features, routes);
  return network;
}

TensorMap Network::tensors() const {
  TensorMap tensors;
  if (hidden) add_with_prefix(tensors, "hidden.", hidden->tensors());
  add_with_prefix(tensors, "probe.", output.tensors());
  return tensors;
}

std::vector<float> Network::logits(std::span<const float> row) const {
  if (!hidden) return output.logits(row);
  std::vector<float> units = hidden->logits(row);
  rectify(units);
  return output.logits(units);
}

Network fit_mlp(const Matrix& rows, std::span<const std::size_t> labels, std::size_t routes,
                const MlpOptions& options, ThreadPool& pool) {
  Random random(options.seed);
  Layer first(rows.columns(), options.hidden, random);
  Layer second(options.hidden, routes, random);
  std::vector<std::size_t> order = indices(rows.rows());
  const std::size_t size = std::min(kBatch, order.size());
  const std::size_t batches = order.size() / size;
  const std::size_t steps = std::max(batches * options.epochs, kMinSteps);

  for (std::size_t step = 0; step < steps; ++step) {
    if (step % batches == 0) random.shuffle(order);
    const auto batch = std::span(order).subspan(step % batches * size, size);
    const Matrix inputs = rows.select_rows(batch);
    Matrix units = first.forward(inputs, pool);
    for (std::size_t row = 0; row < size; ++row) rectify(units[row]);
    Matrix errors = second.forward(units, pool);
    for (std::size_t row = 0; row < size; ++row) {
      kernels::active().softmax(errors[row].data(), routes);
      errors[row][labels[batch[row]]] -= 1;
      for (float& error : errors[row]) error = std::abs(error) < 1e-9F ? 0 : error;
    }
    Matrix unit_errors = multiply(errors, second.probe().weights.transposed(), pool);
    for (std::size_t row = 0; row < size; ++row) {
      for (std::size_t unit = 0; unit < options.hidden; ++unit)
        unit_errors[row][unit] = units[row][unit] > 0 ? unit_errors[row][unit] : 0;
    }
    const float rate = kLearningRate * static_cast<float>(steps - step) / static_cast<float>(steps);
    second.learn(units, errors, rate, step, pool);
    first.learn(inputs, unit_errors, rate, step, pool);
  }
  return {first.probe(), second.probe()};
}

}  // namespace turnout::routing
