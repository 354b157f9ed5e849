#include "inference/kernels/int8_tiles.h"
#include "inference/kernels/table.h"
#include "inference/kernels/x86.h"

namespace turnout::inference::kernels {
namespace {

struct Avx512Vnni {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = std::int32_t __attribute__((vector_size(64)));

  static Floats fma(Floats a, Floats b, Floats c) {
#ifdef TURNOUT_EMULATE_X86
    for (int i = 0; i < 16; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
    return c;
#else
    return _mm512_fmadd_ps(a, b, c);
#endif
  }

  static void store_bytes(const Ints* values, std::int8_t* out) {
    using Bytes = std::int8_t __attribute__((vector_size(16)));
    for (std::size_t v = 0; v < kBlock / sizeof(Bytes); ++v) {
      const Bytes bytes = __builtin_convertvector(values[v], Bytes);
      __builtin_memcpy(out + v * sizeof bytes, &bytes, sizeof bytes);
    }
  }

  [[gnu::always_inline]] static Ints dot_quads(Ints sums, Ints weights, Ints inputs) {
#ifdef TURNOUT_EMULATE_X86
    return __builtin_bit_cast(
        Ints, _mm512_dpbusd_epi32(__builtin_bit_cast(__m512i, sums), __builtin_bit_cast(__m512i, weights),
                                  __builtin_bit_cast(__m512i, inputs)));
#else
    // Given the intrinsic, GCC 12 loads the weights again for every row.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
    return sums;
#endif
  }
};

}  // namespace

// Six rows of four vectors keep 24 of the 32 registers summing.
const Kernels avx512_vnni = make_table<Avx512Vnni>("avx512-vnni", Int8Tiles<Avx512Vnni>::dot_product<4>,
                                                   Ymm<Avx512Vnni>::dot_byte_rows);

}  // namespace turnout::inference::kernels
