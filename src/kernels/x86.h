// The intrinsics, or for tests of instructions that the processor lacks, SIMDe's portable versions of them.
#pragma once

#ifdef TURNOUT_EMULATE_X86
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx2.h>
#include <simde/x86/avx512/cvt.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/fma.h>
#else
#include <immintrin.h>
#endif

#include "kernels/kernels.h"

namespace turnout::kernels {

// The Isa of vector.h for 256-bit registers. `File` is any type private to the including file.
template <typename File>
struct Ymm {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = std::int32_t __attribute__((vector_size(32)));

  static Floats fma(Floats a, Floats b, Floats c) {
#ifdef TURNOUT_EMULATE_X86
    for (int i = 0; i < 8; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);  // SIMDe's rounds twice
    return c;
#else
    return _mm256_fmadd_ps(a, b, c);
#endif
  }

  static void store_bytes(const Ints* values, std::int8_t* out) {
    for (std::size_t half = 0; half < 2; ++half, values += 4, out += 32) {
      const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(raw(values[0]), raw(values[1])),
                                               _mm256_packs_epi32(raw(values[2]), raw(values[3])));
      // Packing works within each 128-bit half, which interleaves the quads.
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                          _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
  }

  static __m256i raw(Ints x) { return __builtin_bit_cast(__m256i, x); }
  static Ints ints(__m256i x) { return __builtin_bit_cast(Ints, x); }

  static __m256i load_bytes(const std::uint8_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  static __m256i repeat_quad(const void* from) {
    std::int32_t quad = 0;
    __builtin_memcpy(&quad, from, sizeof quad);
    return _mm256_set1_epi32(quad);
  }
};

}  // namespace turnout::kernels
