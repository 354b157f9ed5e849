#include "features/pooling.h"

#include <algorithm>
#include <cmath>

namespace turnout {
namespace {

void pool_max(const TokenRows& rows, float* out) {
  std::copy_n(rows.values, rows.width, out);
  for (std::size_t token = 1; token < rows.tokens; ++token) {
    const float* row = rows.values + token * rows.stride;
    for (std::size_t i = 0; i < rows.width; ++i) out[i] = std::max(out[i], row[i]);
  }
}

void pool_norm_moments(const kernels::Kernels& kernels, const TokenRows& rows, float* out) {
  double mean = 0;
  double squares = 0;
  for (std::size_t token = 0; token < rows.tokens; ++token) {
    const float* row = rows.values + token * rows.stride;
    const double norm = std::sqrt(kernels.dot(row, row, rows.width) / static_cast<double>(rows.width));
    const double gap = norm - mean;
    mean += gap / static_cast<double>(token + 1);
    squares += gap * (norm - mean);
  }
  out[0] = static_cast<float>(mean);
  out[1] = rows.tokens > 1 ? static_cast<float>(squares / static_cast<double>(rows.tokens - 1)) : 0;
}

}  // namespace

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
  }
}

}  // namespace turnout
