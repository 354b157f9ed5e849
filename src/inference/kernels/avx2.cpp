// AVX2 multiplies bytes into 16-bit pair sums. Widening each of those takes a second multiplication, which
// halves the rate; here they are added up in 16 bits for a whole block, which the bounds in kernels.h make
// exact.
#include "inference/kernels/int8_tiles.h"
#include "inference/kernels/table.h"
#include "inference/kernels/x86.h"

namespace turnout::inference::kernels {
namespace {

using Avx2 = Ymm<struct ThisFile>;
using Tiles = Int8Tiles<Avx2>;
using Size = std::size_t;

// chains += the pair sums of weights * inputs. Partial sums may wrap; the final one is in range.
[[gnu::always_inline]] inline void add_products(__m256i& chains, __m256i weights, __m256i inputs) {
#ifdef TURNOUT_EMULATE_X86
  using Words = std::uint16_t __attribute__((vector_size(32)));
  const Words pairs = __builtin_bit_cast(Words, _mm256_maddubs_epi16(weights, inputs));
  chains = __builtin_bit_cast(__m256i, __builtin_bit_cast(Words, chains) + pairs);
#else
  // Given intrinsics, compilers regroup the additions and run out of registers.
  __m256i pairs;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+x"(chains), "=&x"(pairs) : "x"(weights), "x"(inputs));
#endif
}

// One block's sums, for each row's two vectors of outputs.
template <Size Rows>
[[gnu::always_inline]] inline void sum_block(const ActivationBlock* inputs, Size blocks,
                                             const std::uint8_t* weights, __m256i (&chains)[2 * Rows]) {
#pragma GCC unroll 12
  for (Size i = 0; i < 2 * Rows; ++i) chains[i] = Avx2::repeat_quad(inputs[i / 2 * blocks].chain_offsets);
#pragma GCC unroll 16
  for (Size step = 0; step < kStepsPerBlock; ++step, weights += kStepBytes) {
    const __m256i left = Avx2::load_bytes(weights);
    const __m256i right = Avx2::load_bytes(weights + kStepBytes / 2);
#pragma GCC unroll 6
    for (Size r = 0; r < Rows; ++r) {
      const __m256i quad = Avx2::repeat_quad(inputs[r * blocks].values + step * kQuad);
      add_products(chains[2 * r], left, quad);
      add_products(chains[2 * r + 1], right, quad);
    }
  }
}

template <Size Rows>
[[gnu::noinline]] void tile(const Int8Product& p, Size row, Size column, const std::uint8_t* weights,
                            Tiles::Prefetcher& prefetcher) {
  const Size blocks = p.blocks;
  Avx2::Ints sums[2 * Rows];
#pragma GCC unroll 12
  for (Size i = 0; i < 2 * Rows; ++i) sums[i] = Avx2::Ints{};
  for (Size block = 0; block < blocks; ++block, weights += kStepsPerBlock * kStepBytes) {
    prefetcher.advance();
    __m256i chains[2 * Rows];
    sum_block<Rows>(p.activations + row * blocks + block, blocks, weights, chains);
#pragma GCC unroll 12
    for (Size i = 0; i < 2 * Rows; ++i)
      sums[i] += Avx2::ints(_mm256_madd_epi16(chains[i], _mm256_set1_epi16(1)));
  }
  const Int8Product unaliased = p;  // or each store would have its fields read again
#pragma GCC unroll 12
  for (Size i = 0; i < 2 * Rows; ++i)
    Tiles::store(unaliased, row + i / 2, column + i % 2 * kPanel / 2, sums[i]);
}

void int8_product(const Int8Product& p) {
  Tiles::for_tiles<kPanel>(
      p, [&]<Size Rows>(Size row, Size column, const std::uint8_t* weights, Tiles::Prefetcher& prefetcher) {
        tile<Rows>(p, row, column, weights, prefetcher);
      });
}

}  // namespace

const Kernels avx2 = make_table<Avx2>("avx2", int8_product, Avx2::dot_byte_rows);

}  // namespace turnout::inference::kernels
