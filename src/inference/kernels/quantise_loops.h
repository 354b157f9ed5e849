// Rotating and rounding a row of activations, for any vector width. Changing a result here changes the
// features of stored routers, and so needs a new kQuantisationVersion.
#pragma once

#include "inference/kernels/vector.h"

namespace turnout::inference::kernels {

template <typename Isa>
struct QuantiseLoops {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Size = std::size_t;

  static void rotate(const float* row, Size blocks, float* out) {
    for (Size block = 0; block < blocks; ++block) hadamard(row + block * kBlock, out + block * kBlock);
    Size span = 1;
    mix_blocks<4>(out, blocks, span);
    mix_blocks<3>(out, blocks, span);
    mix_blocks<5>(out, blocks, span);
    mix_blocks<7>(out, blocks, span);
  }

  static RowScale quantise(const float* rotated, Size blocks, ActivationBlock* out) {
    const float scale = finest_scale(rotated, blocks);
    const Floats inverse = V::splat(1 / scale);
    Ints totals{};
    for (Size block = 0; block < blocks; ++block) {
      Ints rounded[kPerBlock];
      Ints sums[V::kPerGroup] = {};
#pragma GCC unroll 16
      for (Size v = 0; v < kPerBlock; ++v) {
        const Floats value = V::load(rotated + block * kBlock + v * V::kLanes);
        // The clamp only matters for a NaN, which must not overflow the sums.
        const Floats bounded =
            V::max(V::fma(value, inverse, V::splat(V::kRounder)), V::splat(V::kRounder - 128));
        rounded[v] = V::bits(bounded) - V::kRounderBits;
        sums[v % V::kPerGroup] += rounded[v];
      }
      Isa::store_bytes(rounded, out[block].values);
      const Ints quad = V::fold_to_quad(sums);
      const Ints offsets = (quad + V::template partner<1>(quad)) * -kWeightZero;
      out[block].chain_offsets[0] = static_cast<std::uint16_t>(offsets[0]);
      out[block].chain_offsets[1] = static_cast<std::uint16_t>(offsets[2]);
      totals += offsets;
    }
    return {scale, totals[0] + totals[2]};
  }

  // Compilers vectorise this as well as intrinsics would.
  static std::int32_t dot_bytes(const std::int8_t* a, const std::int8_t* b, Size n) {
    std::int32_t sum = 0;
    for (Size i = 0; i < n; ++i) sum += a[i] * b[i];
    return sum;
  }

  static void dot_byte_rows(const std::int8_t* a, const std::int8_t* rows, Size count, Size n,
                            std::int32_t* out) {
    for (Size i = 0; i < count; ++i) out[i] = dot_bytes(a, rows + i * n, n);
  }

 private:
  static constexpr Size kPerBlock = kBlock / V::kLanes;

  // Arbitrary signs keep a row's mean from landing on one coordinate; 1/8 makes the transform orthogonal.
  struct Signs {
    float values[kBlock];
  };
  static constexpr Signs kSigns = [] {
    constexpr std::uint64_t kPattern = 0x9E3779B97F4A7C15;
    Signs signs{};
    for (Size i = 0; i < kBlock; ++i) signs.values[i] = (kPattern >> i & 1) != 0 ? -0.125F : 0.125F;
    return signs;
  }();

  // Lanes i and i + Distance become their sum and their difference.
  template <Size Distance>
  [[gnu::always_inline]] static Floats butterflies(Floats x) {
    if constexpr (Distance >= V::kLanes) {
      return x;
    } else {
      const Ints lanes = __builtin_convertvector(V::lane_numbers(), Ints);
      const Ints negate = (lanes & static_cast<int>(Distance)) != 0 ? Ints{} + INT32_MIN : Ints{};
      return butterflies<2 * Distance>(V::template partner<Distance>(x) + V::from_bits(V::bits(x) ^ negate));
    }
  }

  static void hadamard(const float* block, float* out) {
    Floats x[kPerBlock];
#pragma GCC unroll 16
    for (Size v = 0; v < kPerBlock; ++v) {
      x[v] = butterflies<1>(V::load(block + v * V::kLanes) * V::load(kSigns.values + v * V::kLanes));
    }
#pragma GCC unroll 4
    for (Size distance = 1; distance < kPerBlock; distance *= 2) {
#pragma GCC unroll 16
      for (Size v = 0; v < kPerBlock; ++v) {
        if ((v & distance) != 0) continue;
        const Floats difference = x[v] - x[v + distance];
        x[v] += x[v + distance];
        x[v + distance] = difference;
      }
    }
#pragma GCC unroll 16
    for (Size v = 0; v < kPerBlock; ++v) V::store(out + v * V::kLanes, x[v]);
  }

  // While it divides the count, reflects each Radix runs of `span` blocks in the plane normal to (1, ..., 1).
  template <Size Radix>
  static void mix_blocks(float* row, Size blocks, Size& span) {
    for (; blocks / span % Radix == 0; span *= Radix) {
      const Size run = span * kBlock;
      for (float* first = row; first < row + blocks * kBlock; first += Radix * run) {
        for (Size i = 0; i < run; i += V::kLanes) {
          Floats x[Radix];
          for (Size r = 0; r < Radix; ++r) x[r] = V::load(first + r * run + i);
          Floats shift = x[0];
          for (Size r = 1; r < Radix; ++r) shift += x[r];
          shift *= 2.F / Radix;
          for (Size r = 0; r < Radix; ++r) V::store(first + r * run + i, x[r] - shift);
        }
      }
    }
  }

  static float finest_scale(const float* rotated, Size blocks) {
    Floats peak{};
    Floats chain_peak{};
    for (Size block = 0; block < blocks; ++block) {
      Floats squares[V::kPerGroup] = {};
      Floats block_peak{};
#pragma GCC unroll 16
      for (Size v = 0; v < kPerBlock; ++v) {
        const Floats value = V::load(rotated + block * kBlock + v * V::kLanes);
        block_peak = V::max(block_peak, V::abs(value));
        squares[v % V::kPerGroup] = V::fma(value, value, squares[v % V::kPerGroup]);
      }
      const Floats quad = V::fold_to_quad(squares);
      chain_peak = V::max(chain_peak, quad + V::template partner<1>(quad));
      peak = V::max(peak, block_peak);
    }
    // Rounding 32 values can lengthen a chain by sqrt(32) / 2.
    constexpr float kNormBeforeRounding = kMaxActivationChainNorm - 3;
    // Below this the squares underflow, and the chains' norms could not be trusted.
    constexpr float kFinest = 1e-18F;
    const float by_chain = __builtin_sqrtf(V::largest(chain_peak)) / kNormBeforeRounding;
    const float by_value = V::largest(peak) / kMaxActivation;
    const float scale = by_chain > by_value ? by_chain : by_value;
    return scale > kFinest ? scale : kFinest;
  }
};

}  // namespace turnout::inference::kernels
