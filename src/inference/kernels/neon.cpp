// Arm's dot-product extension multiplies bytes of one signedness only, so the weights lose their offset as
// they are loaded, and the sums need no correction.
#include <arm_neon.h>

#include "inference/kernels/int8_tiles.h"
#include "inference/kernels/table.h"

namespace turnout::inference::kernels {
namespace {

using Size = std::size_t;

struct Neon {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = std::int32_t __attribute__((vector_size(16)));

  static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

  static void store_bytes(const Ints* values, std::int8_t* out) {
    for (Size i = 0; i < kBlock; i += sizeof(int8x16_t), values += 4) {
      const int16x8_t low = vmovn_high_s32(vmovn_s32(values[0]), values[1]);
      const int16x8_t high = vmovn_high_s32(vmovn_s32(values[2]), values[3]);
      vst1q_s8(out + i, vmovn_high_s16(vmovn_s16(low), high));
    }
  }
};

using Tiles = Int8Tiles<Neon>;
constexpr Size kLanes = Vector<Neon>::kLanes;
constexpr Size kVectors = kPanel / kLanes;

// Multiplies one step of a panel by one of the four quads that each row has in its register.
template <int Quad, Size Rows>
[[gnu::always_inline]] inline void add_step(int32x4_t (&sums)[Rows][kVectors], const std::uint8_t* steps,
                                            const int8x16_t (&inputs)[Rows]) {
#pragma GCC unroll 4
  for (Size v = 0; v < kVectors; ++v) {
    const uint8x16_t stored = vld1q_u8(steps + Quad * kStepBytes + v * sizeof stored);
    const int8x16_t weights = vreinterpretq_s8_u8(vsubq_u8(stored, vdupq_n_u8(kWeightZero)));
#pragma GCC unroll 6
    for (Size r = 0; r < Rows; ++r) sums[r][v] = vdotq_laneq_s32(sums[r][v], weights, inputs[r], Quad);
  }
}

// Six rows keep 24 of the 32 registers summing.
template <Size Rows>
[[gnu::noinline]] void tile(const Int8Product& p, Size row, Size column, const std::uint8_t* weights,
                            Tiles::Prefetcher& prefetcher) {
  const Size blocks = p.blocks;
  int32x4_t sums[Rows][kVectors] = {};
  for (Size block = 0; block < blocks; ++block) {
    const ActivationBlock* first_row = p.activations + row * blocks + block;
    prefetcher.advance();
#pragma GCC unroll 1
    for (Size i = 0; i < kBlock; i += sizeof(int8x16_t), weights += kLanes * kStepBytes) {
      int8x16_t inputs[Rows];
#pragma GCC unroll 6
      for (Size r = 0; r < Rows; ++r) inputs[r] = vld1q_s8(first_row[r * blocks].values + i);
      add_step<0>(sums, weights, inputs);
      add_step<1>(sums, weights, inputs);
      add_step<2>(sums, weights, inputs);
      add_step<3>(sums, weights, inputs);
    }
  }
#pragma GCC unroll 24
  for (Size i = 0; i < Rows * kVectors; ++i)
    Tiles::store(p, row + i / kVectors, column + i % kVectors * kLanes, sums[i / kVectors][i % kVectors]);
}

void int8_product(const Int8Product& p) {
  Tiles::for_tiles<kPanel>(
      p, [&]<Size Rows>(Size row, Size column, const std::uint8_t* weights, Tiles::Prefetcher& prefetcher) {
        tile<Rows>(p, row, column, weights, prefetcher);
      });
}

}  // namespace

const Kernels neon = make_table<Neon>("neon", int8_product);

}  // namespace turnout::inference::kernels
