// The plain twin of every kernel: no intrinsics, for any processor.
#include "inference/kernels/table.h"

namespace turnout::inference::kernels {
namespace {

struct Plain {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = std::int32_t __attribute__((vector_size(16)));

  static Floats fma(Floats a, Floats b, Floats c) {
#ifdef __FP_FAST_FMAF
    for (int i = 0; i < 4; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
    return c;
#else
    // The product is exact in double. Rounding twice differs from a true fma about once in 2^29 times.
    using Doubles = double __attribute__((vector_size(32)));
    return __builtin_convertvector(__builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles) +
                                       __builtin_convertvector(c, Doubles),
                                   Floats);
#endif
  }

  static void store_bytes(const Ints* values, std::int8_t* out) {
    for (std::size_t i = 0; i < kBlock; ++i) out[i] = static_cast<std::int8_t>(values[i / 4][i % 4]);
  }
};

// Full-width sums of the signed weights, with none of the offsets that the fast kernels lean on.
void int8_product(const Int8Product& p) {
  for (std::size_t column = 0; column < p.columns; ++column) {
    const std::uint8_t* packed =
        p.weights + column / kPanel * kPanel * p.blocks * kBlock + column % kPanel * kQuad;
    constexpr std::size_t kRowsAtOnce = 32;
    for (std::size_t first = 0; first < p.rows; first += kRowsAtOnce) {
      const std::size_t rows = p.rows - first < kRowsAtOnce ? p.rows - first : kRowsAtOnce;
      std::int32_t sums[kRowsAtOnce] = {};
      for (std::size_t block = 0; block < p.blocks; ++block) {
        std::uint8_t weights[kBlock];
        for (std::size_t step = 0; step < kStepsPerBlock; ++step) {
          __builtin_memcpy(weights + step * kQuad, packed + (block * kStepsPerBlock + step) * kStepBytes,
                           kQuad);
        }
        for (std::size_t row = 0; row < rows; ++row) {
          const ActivationBlock& inputs = p.activations[(first + row) * p.blocks + block];
          for (std::size_t i = 0; i < kBlock; ++i) sums[row] += inputs.values[i] * (weights[i] - kWeightZero);
        }
      }
      for (std::size_t row = 0; row < rows; ++row) {
        const float scale = p.row_scales[first + row].scale * p.weight_scales[column];
        p.out[(first + row) * p.out_stride + column] = static_cast<float>(sums[row]) * scale + p.bias[column];
      }
    }
  }
}

}  // namespace

const Kernels plain = make_table<Plain>("plain", int8_product);

}  // namespace turnout::inference::kernels
