// The float product, for any vector width.
#pragma once

#include "inference/kernels/vector.h"

namespace turnout::inference::kernels {

template <typename Isa>
struct FloatTiles {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  using Size = std::size_t;

  static void product(const FloatProduct& p) {
    Size column = 0;
    for (; column + 2 * V::kLanes <= p.columns; column += 2 * V::kLanes) strip<2, true>(p, column);
    for (; column + V::kLanes <= p.columns; column += V::kLanes) strip<1, true>(p, column);
    if (column < p.columns) strip<1, false>(p, column);
  }

  static void half_product(const float* row, Size depth, const std::uint32_t* panel, float* out) {
    using Words = typename Isa::Ints;
    constexpr Size kWords = kHalfPanel / 2;
    constexpr Size kVectors = kWords / V::kLanes;
    constexpr std::int32_t kUpper = -0x10000;
    Floats lower[kVectors] = {};
    Floats upper[kVectors] = {};
    for (Size k = 0; k < depth; ++k, panel += kWords) {
      const Floats value = V::splat(row[k]);
#pragma GCC unroll 8
      for (Size v = 0; v < kVectors; ++v) {
        Words words;
        __builtin_memcpy(&words, panel + v * V::kLanes, sizeof words);
        lower[v] = V::fma(value, V::from_bits(words << 16), lower[v]);
        upper[v] = V::fma(value, V::from_bits(words & kUpper), upper[v]);
      }
    }
#pragma GCC unroll 8
    for (Size v = 0; v < kVectors; ++v) {
      V::store(out + v * V::kLanes, lower[v]);
      V::store(out + kWords + v * V::kLanes, upper[v]);
    }
  }

 private:
  template <Size Vectors, bool Whole>
  static void strip(const FloatProduct& p, Size column) {
    for_row_tiles(p.rows, [&]<Size Rows>(Size row) { tile<Rows, Vectors, Whole>(p, row, column); });
  }

  template <Size Rows, Size Vectors, bool Whole>
  static void tile(const FloatProduct& p, Size row, Size column) {
    const Size count = Whole ? V::kLanes : p.columns - column;
    const Size out_stride = p.out_stride;
    float* const out = p.out + row * out_stride + column;
    Floats sums[Rows * Vectors];
#pragma GCC unroll 12
    for (Size i = 0; i < Rows * Vectors; ++i) {
      sums[i] =
          p.accumulate ? V::load(out + i / Vectors * out_stride + i % Vectors * V::kLanes, count) : Floats{};
    }
    for (Size k = 0; k < p.depth; ++k) {
      const float* a = p.a + row * p.a_row_stride + k * p.a_depth_stride;
      Floats b[Vectors];
#pragma GCC unroll 2
      for (Size v = 0; v < Vectors; ++v) b[v] = V::load(p.b + k * p.b_stride + column + v * V::kLanes, count);
#pragma GCC unroll 12
      for (Size i = 0; i < Rows * Vectors; ++i) {
        sums[i] = V::fma(V::splat(a[i / Vectors * p.a_row_stride]), b[i % Vectors], sums[i]);
      }
    }
#pragma GCC unroll 12
    for (Size i = 0; i < Rows * Vectors; ++i) {
      V::store(out + i / Vectors * out_stride + i % Vectors * V::kLanes, sums[i], count);
    }
  }
};

}  // namespace turnout::inference::kernels
