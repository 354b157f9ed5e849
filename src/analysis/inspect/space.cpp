#include "analysis/inspect/space.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "routing/linalg/solvers.h"

namespace turnout::analysis {
namespace {

constexpr std::size_t kListedComponents = 64;

// The cosines of all pairs add up to the product of two sums of unit vectors, so no pair is visited.
struct UnitSum {
  std::vector<double> sum;
  double rows = 0;
  double nonzero = 0;  // each of these has a cosine of 1 with itself

  void add(std::span<const float> row) {
    double squares = 0;
    for (const double value : row) squares += value * value;
    ++rows;
    if (squares == 0) return;
    ++nonzero;
    const double scale = 1 / std::sqrt(squares);
    for (std::size_t i = 0; i < row.size(); ++i) sum[i] += row[i] * scale;
  }
  double cosines_with(const UnitSum& other) const {
    return std::inner_product(sum.begin(), sum.end(), other.sum.begin(), &other == this ? -nonzero : 0);
  }
  double pairs_with(const UnitSum& other) const { return rows * (&other == this ? rows - 1 : other.rows); }
};

std::optional<double> mean_of(double sum, double count) {
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

void measure_cosines(const routing::Matrix& rows, std::span<const std::size_t> sizes, Space& space) {
  UnitSum all{std::vector<double>(rows.columns())};
  std::vector<UnitSum> routes(sizes.size(), all);
  double cosines = 0;
  double pairs = 0;
  for (std::size_t route = 0, row = 0; route < sizes.size(); ++route) {
    for (const std::size_t end = row + sizes[route]; row < end; ++row) {
      routes[route].add(rows[row]);
      all.add(rows[row]);
    }
    cosines += routes[route].cosines_with(routes[route]);
    pairs += routes[route].pairs_with(routes[route]);
  }
  space.within = mean_of(cosines, pairs);
  space.between = mean_of(all.cosines_with(all) - cosines, all.pairs_with(all) - pairs);
  if (space.within && space.between) space.gap = *space.within - *space.between;

  const auto mapped = std::span(routes).first(std::min(routes.size(), kMaxMappedRoutes));
  for (const UnitSum& one : mapped) {
    auto& line = space.similarity.emplace_back();
    for (const UnitSum& other : mapped)
      line.push_back(mean_of(one.cosines_with(other), one.pairs_with(other)));
  }
}

std::vector<double> shares_of_variance(routing::Matrix rows, ThreadPool& pool) {
  std::vector<double> sums(rows.columns());
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += rows[row][i];
  }
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      rows[row][i] -= static_cast<float>(sums[i] / static_cast<double>(rows.rows()));
    }
  }
  // The smaller of the two products has the same eigenvalues, but for zeros.
  if (rows.rows() < rows.columns()) rows = rows.transposed();
  std::vector<double> values =
      routing::symmetric_eigen(routing::multiply_transposed(rows, rows, pool)).values;
  const double noise = 1e-6 * values[0];
  std::erase_if(values, [noise](double value) { return value <= noise; });
  const double total = std::accumulate(values.begin(), values.end(), 0.);
  values.resize(std::min(values.size(), kListedComponents));
  for (double& value : values) value /= total;
  return values;
}

}  // namespace

Space measure_space(routing::Matrix rows, std::span<const std::size_t> sizes, ThreadPool& pool) {
  Space space;
  space.dimensions = rows.columns();
  measure_cosines(rows, sizes, space);
  space.spectrum = shares_of_variance(std::move(rows), pool);
  return space;
}

}  // namespace turnout::analysis
