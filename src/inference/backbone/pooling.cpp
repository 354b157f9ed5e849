#include "inference/backbone/pooling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace turnout::inference {
namespace {

void pool_max(const TokenRows& rows, float* out) {
  std::copy_n(rows.values, rows.width, out);
  for (std::size_t token = 1; token < rows.tokens; ++token) {
    const float* row = rows.values + token * rows.stride;
    for (std::size_t i = 0; i < rows.width; ++i) out[i] = std::max(out[i], row[i]);
  }
}

double token_norm(const kernels::Kernels& kernels, const TokenRows& rows, std::size_t token) {
  const float* row = rows.values + token * rows.stride;
  return std::sqrt(kernels.dot(row, row, rows.width) / static_cast<double>(rows.width));
}

void pool_norm_moments(const kernels::Kernels& kernels, const TokenRows& rows, float* out) {
  std::vector<double> norms(rows.tokens);
  for (std::size_t token = 0; token < rows.tokens; ++token) norms[token] = token_norm(kernels, rows, token);
  pool_norms(norms, out);
}

void pool_norm_histogram(const kernels::Kernels& kernels, const TokenRows& rows, float* out) {
  std::fill_n(out, NormHistogram::kSize, 0.F);
  std::vector<double> norms(rows.tokens - 1);
  double mean = 0;
  for (std::size_t i = 0; i < norms.size(); ++i) {
    norms[i] = token_norm(kernels, rows, i + 1);
    mean += norms[i] / static_cast<double>(norms.size());
    ++out[NormHistogram::kCounts + NormHistogram::bin_of(norms[i])];
  }
  double squares = 0;
  double cubes = 0;
  for (const double norm : norms) {
    const double gap = norm - mean;
    squares += gap * gap;
    cubes += gap * gap * gap;
  }
  out[NormHistogram::kFirst] = static_cast<float>(token_norm(kernels, rows, 0));
  out[NormHistogram::kMean] = static_cast<float>(mean);
  out[NormHistogram::kSquares] = static_cast<float>(squares);
  out[NormHistogram::kCubes] = static_cast<float>(cubes);
}

}  // namespace

std::size_t NormHistogram::bin_of(double norm) {
  const double place = std::log2(norm) * kBinsPerOctave + kBins / 2.;
  return place > 0 ? static_cast<std::size_t>(std::min(place, kBins - 1.)) : 0;  // 0 for a NaN too
}

double NormHistogram::edge(std::size_t bin) {
  return std::exp2((static_cast<double>(bin) - kBins / 2.) / kBinsPerOctave);
}

void pool_norms(std::span<const double> norms, float* out) {
  const auto count = static_cast<double>(norms.size());
  const double mean = std::accumulate(norms.begin(), norms.end(), 0.0) / count;
  double squares = 0;
  for (const double norm : norms) squares += (norm - mean) * (norm - mean);
  out[0] = static_cast<float>(mean);
  out[1] = count > 1 ? static_cast<float>(squares / (count - 1)) : 0;
}

void pool_tokens(const kernels::Kernels& kernels, Pooling pooling, const TokenRows& rows, float* out) {
  switch (pooling) {
    case Pooling::kMean:
      kernels.column_moments(rows.values, rows.stride, rows.tokens, rows.width, out, nullptr);
      break;
    case Pooling::kFirst:
      std::copy_n(rows.values, rows.width, out);
      break;
    case Pooling::kLast:
      std::copy_n(rows.values + (rows.tokens - 1) * rows.stride, rows.width, out);
      break;
    case Pooling::kMax:
      pool_max(rows, out);
      break;
    case Pooling::kMoments:
      kernels.column_moments(rows.values, rows.stride, rows.tokens, rows.width, out, out + rows.width);
      break;
    case Pooling::kNormMoments:
      pool_norm_moments(kernels, rows, out);
      break;
    case Pooling::kNormHistogram:
      pool_norm_histogram(kernels, rows, out);
      break;
  }
}

void pool_scaled_tokens(const kernels::Kernels& kernels, Pooling pooling, const TokenRows& rows,
                        const float* scales, float* out) {
  if (pooling == Pooling::kMean || pooling == Pooling::kMoments) {
    const std::vector<float> no_shift(rows.width);
    kernels.scaled_moments(rows.values, rows.stride, rows.tokens, rows.width, no_shift.data(), scales, out,
                           pooling == Pooling::kMoments ? out + rows.width : nullptr);
  } else if (pooling == Pooling::kNormMoments) {
    std::vector<double> norms(rows.tokens);
    for (std::size_t token = 0; token < rows.tokens; ++token)
      norms[token] = token_norm(kernels, rows, token) * std::abs(scales[token]);
    pool_norms(norms, out);
  } else {
    std::vector<float> scaled(rows.tokens * rows.width);
    for (std::size_t token = 0; token < rows.tokens; ++token) {
      for (std::size_t i = 0; i < rows.width; ++i)
        scaled[token * rows.width + i] = rows.values[token * rows.stride + i] * scales[token];
    }
    pool_tokens(kernels, pooling, {scaled.data(), rows.width, rows.tokens, rows.width}, out);
  }
}

}  // namespace turnout::inference
