#include "inference/kernels/packing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "inference/kernels/buffer.h"

namespace turnout::inference::kernels {
namespace {

template <typename Sum, typename Value>
Sum largest_squared_chain(std::span<const Value> row) {
  Sum largest = 0;
  for (std::size_t block = 0; block < row.size(); block += kBlock) {
    std::array<Sum, kQuad> sums{};
    for (std::size_t quad = block; quad < block + kBlock; quad += kQuad) {
      for (std::size_t i = 0; i < kQuad; ++i) sums[i] += static_cast<Sum>(row[quad + i]) * row[quad + i];
    }
    largest = std::max({largest, sums[0] + sums[1], sums[2] + sums[3]});
  }
  return largest;
}

// Rounds with the finest scale that keeps each value and each chain within its bound.
float round_weights(std::span<const float> weights, std::span<std::int16_t> rounded) {
  float peak = 0;
  for (const float weight : weights) peak = std::max(peak, std::abs(weight));
  const auto chain_norm = static_cast<float>(std::sqrt(largest_squared_chain<double>(weights)));
  constexpr float kFinest = 1e-30F;
  constexpr float kRounder = 0x1.8p23F;
  float scale = std::max({peak / kWeightZero, chain_norm / kMaxWeightChainNorm, kFinest});
  while (true) {
    const float inverse = 1 / scale;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      rounded[i] = static_cast<std::int16_t>(weights[i] * inverse + kRounder - kRounder);
    }
    if (largest_squared_chain<int, std::int16_t>(rounded) <= kMaxWeightChainNorm * kMaxWeightChainNorm)
      return scale;
    scale *= 1.005F;
  }
}

}  // namespace

float pack_int8_column(const Kernels& kernels, const float* weights, std::size_t blocks, std::size_t column,
                       std::uint8_t* packed) {
  const std::size_t depth = blocks * kBlock;
  Buffer<float> rotated(depth);
  Buffer<std::int16_t> rounded(depth);
  kernels.rotate(weights, blocks, rotated.data());
  const float scale = round_weights(rotated, rounded);

  std::uint8_t* first = packed + column / kPanel * kPanel * depth + column % kPanel * kQuad;
  for (std::size_t k = 0; k < depth; k += kQuad) {
    for (std::size_t i = 0; i < kQuad; ++i)
      first[k * kPanel + i] = static_cast<std::uint8_t>(rounded[k + i] + kWeightZero);
  }
  return scale;
}

void pack_float_column(const float* weights, std::size_t depth, std::size_t column, float* packed) {
  float* first = packed + column / kFloatPanel * kFloatPanel * depth + column % kFloatPanel;
  for (std::size_t k = 0; k < depth; ++k) first[k * kFloatPanel] = weights[k];
}

void add_packed_product(const Kernels& kernels, const float* inputs, std::size_t input_stride,
                        std::size_t rows, std::size_t depth, const float* packed, std::size_t columns,
                        float* out, std::size_t out_stride) {
  // A slice of a panel stays in the first-level cache while the rows pass by.
  constexpr std::size_t kSlice = 192;
  for (std::size_t k = 0; k < depth; k += kSlice) {
    for (std::size_t column = 0; column < columns; column += kFloatPanel) {
      kernels.float_product({.a = inputs + k,
                             .a_row_stride = input_stride,
                             .a_depth_stride = 1,
                             .b = packed + column * depth + k * kFloatPanel,
                             .b_stride = kFloatPanel,
                             .out = out + column,
                             .out_stride = out_stride,
                             .rows = rows,
                             .depth = std::min(kSlice, depth - k),
                             .columns = kFloatPanel,
                             .accumulate = true});
    }
  }
}

}  // namespace turnout::inference::kernels
