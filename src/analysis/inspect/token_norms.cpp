#include "analysis/inspect/token_norms.h"

#include <algorithm>
#include <cmath>

namespace turnout::analysis {

using inference::NormHistogram;

namespace {

constexpr std::size_t kMaxBins = 40;
constexpr std::size_t kTokensPerOutlier = 1000;

void fill_histogram(std::span<const std::size_t> fine, TokenNorms& norms) {
  const std::size_t outliers = norms.tokens / kTokensPerOutlier;
  std::size_t first = 0;
  std::size_t end = fine.size();
  for (std::size_t passed = fine[first]; passed <= outliers;) passed += fine[++first];
  for (std::size_t passed = fine[end - 1]; passed <= outliers;) passed += fine[--end - 1];
  const std::size_t merged = (end - first + kMaxBins - 1) / kMaxBins;
  norms.counts.resize((end - first + merged - 1) / merged);
  for (std::size_t bin = first; bin < end; ++bin) norms.counts[(bin - first) / merged] += fine[bin];
  for (std::size_t i = 0; i <= norms.counts.size(); ++i) {
    norms.edges.push_back(NormHistogram::edge(first + i * merged));
  }
}

}  // namespace

void NormTally::add(std::span<const float> pooled, std::size_t tokens, bool starts_prompt) {
  const double first = pooled[NormHistogram::kFirst];
  if (starts_prompt) {
    add_first_token(first);
  } else {
    add_moments(1, first, 0, 0);
    ++bins_[NormHistogram::bin_of(first)];
  }
  add_moments(static_cast<double>(tokens - 1), pooled[NormHistogram::kMean], pooled[NormHistogram::kSquares],
              pooled[NormHistogram::kCubes]);
  for (std::size_t bin = 0; bin < bins_.size(); ++bin) {
    bins_[bin] += static_cast<std::size_t>(pooled[NormHistogram::kCounts + bin]);
  }
}

void NormTally::add_first_token(double norm) {
  first_sum_ += norm;
  ++first_count_;
}

void NormTally::add_moments(double count, double mean, double squares, double cubes) {
  powers_[0] += count;
  powers_[1] += count * mean;
  powers_[2] += squares + count * mean * mean;
  powers_[3] += cubes + 3 * mean * squares + count * mean * mean * mean;
}

TokenNorms NormTally::result() const {
  // With less relative spread than this, the third moment is rounding.
  constexpr double kMinSpread = 1e-4;
  TokenNorms norms;
  if (first_count_ > 0) norms.first_token = first_sum_ / first_count_;
  const double count = powers_[0];
  if (count == 0) return norms;
  const double mean = powers_[1] / count;
  const double variance = std::max(powers_[2] / count - mean * mean, 0.);
  norms.tokens = static_cast<std::size_t>(count);
  norms.mean = mean;
  norms.deviation = std::sqrt(variance);
  if (norms.deviation > kMinSpread * mean) {
    norms.skewness =
        (powers_[3] / count - mean * (3 * variance + mean * mean)) / (variance * norms.deviation);
  }
  fill_histogram(bins_, norms);
  return norms;
}

}  // namespace turnout::analysis
