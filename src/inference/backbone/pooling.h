#pragma once

#include <cstddef>
#include <span>

#include "inference/backbone/tap.h"
#include "inference/kernels/kernels.h"

namespace turnout::inference {

// One activation a token, for at least one token.
struct TokenRows {
  const float* values;
  std::size_t stride;
  std::size_t tokens;
  std::size_t width;
};

// Where Pooling::kNormHistogram puts what it finds. All but kFirst leave out the first token.
struct NormHistogram {
  static constexpr std::size_t kFirst = 0;  // the first token's norm
  static constexpr std::size_t kMean = 1;
  static constexpr std::size_t kSquares = 2;  // the sum of the squared deviations from the mean
  static constexpr std::size_t kCubes = 3;    // and that of their cubes
  static constexpr std::size_t kCounts = 4;
  // The bins are fixed, so that prompts' counts add up. They are 1% wide, from 2^-10 to 2^10, and the two at
  // the ends take whatever lies beyond.
  static constexpr std::size_t kBinsPerOctave = 64;
  static constexpr std::size_t kBins = 20 * kBinsPerOctave;
  static constexpr std::size_t kSize = kCounts + kBins;

  static std::size_t bin_of(double norm);
  static double edge(std::size_t bin);  // the bin's lower edge
};

// Pooling::kNormMoments, from each token's |y| / sqrt(width).
void pool_norms(std::span<const double> norms, float* out);

// Writes as many floats as feature_size() says.
void pool_tokens(const kernels::Kernels& kernels, Pooling pooling, const TokenRows& rows, float* out);

// The same for each token's row times its scale.
void pool_scaled_tokens(const kernels::Kernels& kernels, Pooling pooling, const TokenRows& rows,
                        const float* scales, float* out);

}  // namespace turnout::inference
