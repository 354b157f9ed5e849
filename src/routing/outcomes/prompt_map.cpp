#include "routing/outcomes/prompt_map.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kMaxCentres = 384;
constexpr float kTiny = 1e-6F;

float kernel_at(float cosine) {
  return std::exp(2 * (cosine - 1));
}

// From a vector to the line through a centre. Cosines alone miss half of the prompts of another kind, which
// mostly lie far from the mean.
float distance_at(float length, float cosine) {
  const float along = std::clamp(cosine, 0.F, 1.F);
  return length * std::sqrt(1 - along * along);
}

float length_of(std::span<const float> vector) {
  return static_cast<float>(std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0)));
}

void normalise_layers(std::span<float> row, std::size_t taps) {
  const std::size_t width = row.size() / taps;
  for (std::size_t tap = 0; tap < taps; ++tap) set_length(row.subspan(tap * width, width), 1);
}

std::size_t place_of_max(std::span<const float> values) {
  return std::ranges::max_element(values) - values.begin();
}

}  // namespace

PromptMap::PromptMap(Matrix sample, std::size_t taps, ThreadPool& pool) : taps_(taps) {
  for (std::size_t row = 0; row < sample.rows(); ++row) normalise_layers(sample[row], taps_);
  fit_scales(sample);
  std::vector<float> lengths(sample.rows());
  for (std::size_t row = 0; row < sample.rows(); ++row) lengths[row] = standardise(sample[row]);
  fit_centres(sample, lengths, pool);
}

PromptMap::PromptMap(const TensorMap& tensors, std::size_t taps, std::size_t width)
    : taps_(taps),
      mean_(load_vector(tensors, "mean", taps * width)),
      scale_(load_vector(tensors, "scale", taps * width)),
      centres_(Matrix::load(tensors, "centres", taps * width, last_extent(tensors, "centres"))),
      reach_(load_vector(tensors, "reach", 1)[0]) {
  if (centres() == 0 || reach_ <= 0) fail("its map of prompts is empty");
}

TensorMap PromptMap::tensors() const {
  return {{"mean", vector_tensor(mean_)},
          {"scale", vector_tensor(scale_)},
          {"centres", centres_.tensor()},
          {"reach", vector_tensor({reach_})}};
}

void PromptMap::fit_scales(const Matrix& sample) {
  constexpr double kFloor = 0.05;  // of a layer's mean variance, since some coordinates hardly vary
  const auto rows = static_cast<double>(sample.rows());
  std::vector<double> mean(sample.columns());
  std::vector<double> variance(sample.columns());
  for (std::size_t row = 0; row < sample.rows(); ++row) {
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += sample[row][i] / rows;
  }
  for (std::size_t row = 0; row < sample.rows(); ++row) {
    for (std::size_t i = 0; i < mean.size(); ++i)
      variance[i] += (sample[row][i] - mean[i]) * (sample[row][i] - mean[i]) / rows;
  }
  mean_.assign(mean.begin(), mean.end());
  const std::size_t width = mean.size() / taps_;
  for (std::size_t tap = 0; tap < taps_; ++tap) {
    const auto layer = std::span(variance).subspan(tap * width, width);
    const double floor =
        kFloor * std::accumulate(layer.begin(), layer.end(), 0.0) / static_cast<double>(width);
    for (const double own : layer) scale_.push_back(static_cast<float>(1 / (std::sqrt(own + floor) + kTiny)));
  }
}

float PromptMap::standardise(std::span<float> row) const {
  for (std::size_t i = 0; i < row.size(); ++i) row[i] = (row[i] - mean_[i]) * scale_[i];
  const float length = length_of(row);
  set_length(row, 1);
  return length;
}

// Spherical k-means, from the first rows.
void PromptMap::fit_centres(const Matrix& directions, std::span<const float> lengths, ThreadPool& pool) {
  constexpr int kRounds = 3;
  constexpr double kShareWithinReach = 0.99;
  Matrix centres = directions.select_rows(indices(std::min(kMaxCentres, directions.rows())));
  Matrix sums;
  std::vector<std::size_t> owner(directions.rows());
  for (int round = 0; round < kRounds; ++round) {
    const Matrix cosines = multiply(directions, centres.transposed(), pool);
    sums = Matrix(centres.rows(), centres.columns());
    for (std::size_t row = 0; row < owner.size(); ++row) {
      owner[row] = place_of_max(cosines[row]);
      std::ranges::transform(sums[owner[row]], directions[row], sums[owner[row]].begin(), std::plus());
    }
    for (std::size_t centre = 0; centre < centres.rows(); ++centre) {
      if (length_of(sums[centre]) < kTiny) continue;
      std::ranges::copy(sums[centre], centres[centre].begin());
      set_length(centres[centre], 1);
    }
  }
  centres_ = centres.transposed();

  // A new prompt has had no part in its centre, so each row is measured against its own without itself.
  Matrix cosines = multiply(directions, centres_, pool);
  std::vector<float> distances(owner.size());
  std::vector<float> others(directions.columns());
  for (std::size_t row = 0; row < owner.size(); ++row) {
    std::ranges::transform(sums[owner[row]], directions[row], others.begin(), std::minus());
    set_length(others, 1);
    cosines[row][owner[row]] = std::inner_product(others.begin(), others.end(), directions[row].begin(), 0.F);
    distances[row] = distance_at(lengths[row], std::ranges::max(cosines[row]));
  }
  std::ranges::sort(distances);
  reach_ = distances[static_cast<std::size_t>(kShareWithinReach * static_cast<double>(owner.size()))] + kTiny;
}

PromptMap::Place PromptMap::place(std::span<const float> features) const {
  std::vector<float> row(features.begin(), features.end());
  normalise_layers(row, taps_);
  const float length = standardise(row);
  Place found{multiply(row, centres_)};
  found.centre = place_of_max(found.kernel);
  found.strangeness = distance_at(length, found.kernel[found.centre]) / reach_;
  std::ranges::transform(found.kernel, found.kernel.begin(), kernel_at);
  return found;
}

Matrix PromptMap::kernel_of_centres(ThreadPool& pool) const {
  Matrix kernel = multiply_transposed(centres_, centres_, pool);
  for (std::size_t i = 0; i < kernel.rows(); ++i) {
    std::ranges::transform(kernel[i], kernel[i].begin(), kernel_at);
    kernel[i][i] = 1;  // also for a centre of no length, as a lone prompt gives
  }
  return kernel;
}

}  // namespace turnout::routing
