#include "routing/linalg/whitening.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "routing/linalg/solvers.h"

namespace turnout::routing {
namespace {

void subtract(std::span<float> row, const std::vector<float>& mean) {
  for (std::size_t i = 0; i < mean.size(); ++i) row[i] -= mean[i];
}

std::vector<float> column_means(const Matrix& rows) {
  std::vector<double> sums(rows.columns());
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += rows[row][i];
  }
  std::vector<float> means(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    means[i] = static_cast<float>(sums[i] / static_cast<double>(rows.rows()));
  return means;
}

std::vector<double> column_variances(const Matrix& rows, const std::vector<float>& means) {
  std::vector<double> variances(rows.columns());
  const double share = 1 / static_cast<double>(rows.rows());
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (std::size_t i = 0; i < variances.size(); ++i) {
      const double gap = rows[row][i] - means[i];
      variances[i] += gap * gap * share;
    }
  }
  return variances;
}

void scale_columns(Matrix& rows, const std::vector<float>& scale) {
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (std::size_t i = 0; i < scale.size(); ++i) rows[row][i] *= scale[i];
  }
}

void subtract_route_means(Matrix& rows, std::span<const std::size_t> labels, std::size_t routes) {
  std::vector<std::vector<std::size_t>> members(routes);
  for (std::size_t row = 0; row < rows.rows(); ++row) members[labels[row]].push_back(row);
  for (const std::vector<std::size_t>& route : members) {
    if (route.empty()) continue;
    const std::vector<float> mean = column_means(rows.select_rows(route));
    for (const std::size_t row : route) subtract(rows[row], mean);
  }
}

// The part of each augmented row that is not along its bare one. A plain difference would also hold the
// text's own meaning, diluted, and shrinking that costs accuracy.
Matrix augmentation_shifts(const AugmentedPairs& pairs, const Whitening& scaler, ThreadPool& pool) {
  Matrix shifts = scaler.apply(pairs.augmented, pool);
  for (std::size_t row = 0; row < shifts.rows(); ++row) {
    const std::vector<float> bare = scaler.apply(pairs.bare[row]);
    const auto along =
        static_cast<float>(std::inner_product(bare.begin(), bare.end(), shifts[row].begin(), 0.0) /
                           std::inner_product(bare.begin(), bare.end(), bare.begin(), 1e-12));
    for (std::size_t i = 0; i < bare.size(); ++i) shifts[row][i] -= along * bare[i];
  }
  return shifts;
}

// Adds the rows' scatter, scaled to a mean variance of `weight`, unless it is mere rounding error.
void add_scatter(Matrix& covariance, const Matrix& rows, double weight, ThreadPool& pool) {
  const Matrix scatter = multiply_transposed(rows, rows, pool);
  double variance = 0;
  for (std::size_t i = 0; i < scatter.rows(); ++i)
    variance += scatter[i][i] / static_cast<double>(scatter.rows());
  const auto scale = static_cast<float>(variance > 1e-6 ? weight / variance : 0);
  for (std::size_t i = 0; i < scatter.rows(); ++i) {
    for (std::size_t j = 0; j < scatter.rows(); ++j) covariance[i][j] += scale * scatter[i][j];
  }
}

// The eigenvalues of rows^T rows and their directions. With few rows the same come cheaper from rows rows^T.
Spectrum principal_axes(const Matrix& rows, ThreadPool& pool) {
  if (rows.rows() >= rows.columns()) return symmetric_eigen(multiply_transposed(rows, rows, pool));
  const Matrix columns = rows.transposed();
  Spectrum spectrum = symmetric_eigen(multiply(rows, columns, pool));
  for (std::size_t axis = 0; axis < rows.rows(); ++axis) {
    const double value = spectrum.values[axis];
    const auto scale = static_cast<float>(value > 0 ? 1 / std::sqrt(value) : 0);
    for (std::size_t row = 0; row < rows.rows(); ++row) spectrum.vectors[row][axis] *= scale;
  }
  spectrum.vectors = multiply(columns, spectrum.vectors, pool);
  return spectrum;
}

// The leading axes of the rows as `scaler` leaves them, folded into one projection with it.
Whitening fit_axes(Matrix rows, Whitening scaler, std::size_t components, bool whitens, ThreadPool& pool) {
  rows = scaler.apply(std::move(rows), pool);
  const Spectrum axes = principal_axes(rows, pool);
  // Below this an eigenvalue is the rounding of float sums, which whitening would magnify.
  const double noise = whitens ? 1e-6 * axes.values[0] : 0;
  std::size_t kept = 0;
  while (kept < std::min(components, axes.values.size()) && axes.values[kept] > noise) ++kept;

  Matrix projection(rows.columns(), std::max<std::size_t>(kept, 1));
  for (std::size_t axis = 0; axis < kept; ++axis) {
    const auto gain =
        static_cast<float>(whitens ? std::sqrt(static_cast<double>(rows.rows() - 1) / axes.values[axis]) : 1);
    for (std::size_t i = 0; i < rows.columns(); ++i)
      projection[i][axis] = scaler.scale[i] * axes.vectors[i][axis] * gain;
  }
  return {std::move(scaler.mean), std::move(projection)};
}

}  // namespace

Whitening Whitening::load(const TensorMap& tensors, std::size_t features) {
  std::vector<float> mean = load_vector(tensors, "mean", features);
  if (tensors.contains("scale")) return {std::move(mean), {}, load_vector(tensors, "scale", features)};
  return {std::move(mean), Matrix::load(tensors, "projection", features, last_extent(tensors, "projection"))};
}

TensorMap Whitening::tensors() const {
  if (!scale.empty()) return {{"mean", vector_tensor(mean)}, {"scale", vector_tensor(scale)}};
  return {{"mean", vector_tensor(mean)}, {"projection", projection.tensor()}};
}

std::vector<float> Whitening::apply(std::span<const float> row) const {
  std::vector<float> centred(row.begin(), row.end());
  subtract(centred, mean);
  if (scale.empty()) return multiply(centred, projection);
  for (std::size_t i = 0; i < scale.size(); ++i) centred[i] *= scale[i];
  return centred;
}

Matrix Whitening::apply(Matrix rows, ThreadPool& pool) const {
  for (std::size_t row = 0; row < rows.rows(); ++row) subtract(rows[row], mean);
  if (scale.empty()) return multiply(rows, projection, pool);
  scale_columns(rows, scale);
  return rows;
}

Whitening fit_scaler(const Matrix& rows) {
  std::vector<float> mean = column_means(rows);
  const std::vector<double> variances = column_variances(rows, mean);
  std::vector<float> scale(mean.size());
  for (std::size_t i = 0; i < scale.size(); ++i) {
    // A column that varies by rounding alone is constant.
    const double deviation = std::sqrt(variances[i]);
    scale[i] = static_cast<float>(deviation > 1e-6 * std::abs(mean[i]) + 1e-20 ? 1 / deviation : 0);
  }
  return {std::move(mean), {}, std::move(scale)};
}

Whitening fit_pca(Matrix rows, std::size_t components, ThreadPool& pool) {
  Whitening centring{column_means(rows), {}, std::vector<float>(rows.columns(), 1)};
  // Centred rows span one direction fewer than their number.
  components = std::min(components, rows.rows() - 1);
  return fit_axes(std::move(rows), std::move(centring), components, false, pool);
}

Whitening fit_pca_whitening(Matrix rows, std::size_t components, ThreadPool& pool) {
  Whitening scaler = fit_scaler(rows);
  return fit_axes(std::move(rows), std::move(scaler), components, true, pool);
}

double trust_in(std::size_t rows) {
  return static_cast<double>(rows) / static_cast<double>(rows + 20);
}

Whitening fit_route_whitening(Matrix rows, std::span<const std::size_t> labels, std::size_t routes,
                              const AugmentedPairs& augmentations, ThreadPool& pool) {
  // The covariance is a blend of these two scatters and the identity, which weighs 1 less the first.
  constexpr double kWithinRouteWeight = 0.2;
  constexpr double kAugmentationWeight = 0.3;
  const double trust = trust_in(rows.rows());
  const std::size_t width = rows.columns();
  std::vector<float> mean = column_means(rows);
  const std::vector<double> variances = column_variances(rows, mean);
  const double typical =
      std::accumulate(variances.begin(), variances.end(), 1e-9) / static_cast<double>(width);
  std::vector<float> scale(width);
  for (std::size_t i = 0; i < width; ++i) {
    scale[i] = static_cast<float>(1 / std::sqrt(trust * variances[i] + (1 - trust) * typical));
    mean[i] *= static_cast<float>(trust);
  }

  Matrix covariance(width, width);
  for (std::size_t i = 0; i < width; ++i)
    covariance[i][i] = static_cast<float>(1 - kWithinRouteWeight * trust);
  subtract_route_means(rows, labels, routes);
  scale_columns(rows, scale);
  add_scatter(covariance, rows, kWithinRouteWeight * trust, pool);
  const Matrix shifts = augmentation_shifts(augmentations, {mean, {}, scale}, pool);
  add_scatter(covariance, shifts, kAugmentationWeight * trust, pool);

  Matrix projection = inverse_root(covariance);
  for (std::size_t i = 0; i < width; ++i) {
    for (float& value : projection[i]) value *= scale[i];
  }
  return {std::move(mean), std::move(projection)};
}

}  // namespace turnout::routing
