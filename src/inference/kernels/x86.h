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

#include "inference/kernels/kernels.h"

namespace turnout::inference::kernels {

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

  // The instruction multiplies unsigned bytes by signed ones, so a's signs move to the rows. Rows go four at
  // a time, which also keeps four streams coming from memory.
  static void dot_byte_rows(const std::int8_t* a, const std::int8_t* rows, std::size_t count, std::size_t n,
                            std::int32_t* out) {
    constexpr std::size_t kRows = 4;
    constexpr std::size_t kBytes = sizeof(__m256i);
    const auto load = [](const std::int8_t* from) {
      return load_bytes(reinterpret_cast<const std::uint8_t*>(from));
    };
    for (std::size_t first = 0; first < count; first += kRows) {
      const std::int8_t* row[kRows];
      for (std::size_t r = 0; r < kRows; ++r) row[r] = rows + (first + r < count ? first + r : first) * n;
      const std::size_t ahead = first + 2 * kRows <= count ? kRows * n : 0;
      Ints sums[kRows] = {};
      std::size_t i = 0;
      for (; i + kBytes <= n; i += kBytes) {
        const __m256i signs = load(a + i);
        const __m256i sizes = _mm256_abs_epi8(signs);
        __builtin_prefetch(row[0] + ahead + kRows * i);
        __builtin_prefetch(row[0] + ahead + kRows * i + 2 * kBytes);
#pragma GCC unroll 4
        for (std::size_t r = 0; r < kRows; ++r) {
          const __m256i pairs = _mm256_maddubs_epi16(sizes, _mm256_sign_epi8(load(row[r] + i), signs));
          sums[r] += ints(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
      }
      for (std::size_t r = 0; r < kRows && first + r < count; ++r) {
        std::int32_t sum = 0;
        for (std::size_t lane = 0; lane < sizeof(Ints) / sizeof sum; ++lane) sum += sums[r][lane];
        for (std::size_t j = i; j < n; ++j) sum += a[j] * row[r][j];
        out[first + r] = sum;
      }
    }
  }
};

}  // namespace turnout::inference::kernels
