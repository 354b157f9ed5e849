// The table of inner loops. Every instruction set gives the same bits: integer sums are exact, and float
// loops do the same operations in the same order at any vector width.
//
// The files for each instruction set include this, so it must define no function: the linker could keep
// a copy that the processor cannot run.
#pragma once

#include <cstddef>
#include <cstdint>

namespace turnout::inference::kernels {

// The int8 format; docs/architecture.md explains it.
inline constexpr std::size_t kBlock = 64;  // both sides of a weight matrix are padded to a multiple of this
inline constexpr std::size_t kPanel = 16;  // outputs that are stored together
inline constexpr std::size_t kQuad = 4;    // inputs that one 32-bit lane multiplies at once
inline constexpr std::size_t kStepBytes = kPanel * kQuad;
inline constexpr std::size_t kStepsPerBlock = kBlock / kQuad;
inline constexpr int kWeightZero = 64;  // weights run from -64 to 64, and are stored plus this
inline constexpr int kMaxActivation = 127;

// A chain is half of a block: the first two inputs of each quad, or the last two. AVX2 adds up a chain in 16
// bits. By Cauchy-Schwarz the sum fits if the two chains' Euclidean norms multiply to less than 2^15.
inline constexpr int kMaxWeightChainNorm = 146;
inline constexpr int kMaxActivationChainNorm = 224;
static_assert(kMaxWeightChainNorm * kMaxActivationChainNorm < 1 << 15);

struct ActivationBlock {
  std::uint16_t chain_offsets[2];  // -kWeightZero times each chain's sum, modulo 2^16
  std::int8_t values[kBlock];
};

struct RowScale {
  float scale;
  std::int32_t offset;  // -kWeightZero times the row's sum
};

// out[r][c] = (the integer sum) * (row r's scale * weight_scales[c]) + bias[c]
struct Int8Product {
  const ActivationBlock* activations;  // [rows][blocks]
  const RowScale* row_scales;
  std::size_t rows;
  std::size_t blocks;
  const std::uint8_t* weights;  // [columns / kPanel][blocks * kStepsPerBlock][kPanel][kQuad]
  const float* weight_scales;
  const float* bias;
  std::size_t columns;  // a multiple of Kernels::strip
  float* out;
  std::size_t out_stride;
};

// out[r][c] = (out[r][c] if `accumulate`) + the sum over k, in order, of a[r][k] * b[k][c]. Strides count
// floats.
struct FloatProduct {
  const float* a;
  std::size_t a_row_stride;
  std::size_t a_depth_stride;
  const float* b;
  std::size_t b_stride;
  float* out;
  std::size_t out_stride;
  std::size_t rows;
  std::size_t depth;
  std::size_t columns;  // fastest as a multiple of kFloatGroup
  bool accumulate = false;
};

// Weights of 16 bits, the upper half of a float's. A word holds column c in its lower half and column
// c + kHalfPanel / 2 in its upper one.
inline constexpr std::size_t kHalfPanel = 64;

// The widest vector, in floats.
inline constexpr std::size_t kFloatGroup = 16;
inline constexpr std::size_t kNoMask = SIZE_MAX;

// Nothing needs to be aligned, and `n` may be any size.
struct Kernels {
  const char* name;
  std::size_t strip;  // the fewest outputs of a product, in int8 or on packed floats

  void (*int8_product)(const Int8Product&);
  void (*float_product)(const FloatProduct&);
  // out[c] = the sum over k, in order, of row[k] * panel[k][c], for kHalfPanel columns.
  void (*half_product)(const float* row, std::size_t depth, const std::uint32_t* panel, float* out);

  // A fixed orthogonal transform that spreads each coordinate over the row, so that no outlier sets the
  // scale.
  void (*rotate)(const float* row, std::size_t blocks, float* out);
  // Rounds a rotated row with the finest scale that the int8 format allows.
  RowScale (*quantise)(const float* rotated, std::size_t blocks, ActivationBlock* out);

  float (*dot)(const float* a, const float* b, std::size_t n);
  float (*squared_distance)(const float* a, const float* b, std::size_t n);
  std::int32_t (*dot_bytes)(const std::int8_t* a, const std::int8_t* b, std::size_t n);
  // out[i] = dot_bytes(a, rows + i * n, n), for values from -127 to 127.
  void (*dot_byte_rows)(const std::int8_t* a, const std::int8_t* rows, std::size_t count, std::size_t n,
                        std::int32_t* out);
  // The sum of (variance + (mean - centre)^2) * weight: the part of a Gaussian KL that joins both sides.
  float (*weighted_spread)(const float* mean, const float* variance, const float* centre, const float* weight,
                           std::size_t n);
  void (*add)(float* x, const float* y, std::size_t n);
  void (*layer_norm)(float* x, const float* gain, const float* bias, float epsilon, std::size_t n);
  void (*rms_norm)(const float* x, const float* gain, float epsilon, std::size_t n, float* out);
  void (*gelu)(float* x, std::size_t n);
  void (*swiglu)(const float* gate, const float* up, std::size_t n, float* out);
  // Turns each pair (x[i], x[i + pairs]).
  void (*rope)(float* x, const float* cos, const float* sin, std::size_t pairs);
  // Returns the logarithm of the sum of exp(x).
  float (*softmax)(float* x, std::size_t n);
  // The softmax of each column of x[rows][columns], where columns is a multiple of kFloatGroup.
  // Column c sees only rows 0 to diagonal + c, unless `diagonal` is kNoMask.
  void (*softmax_columns)(float* x, std::size_t rows, std::size_t columns, std::size_t diagonal);
  // Each column's mean and, unless `variance` is null, its unbiased variance (0 for one row).
  void (*column_moments)(const float* x, std::size_t stride, std::size_t rows, std::size_t n, float* mean,
                         float* variance);
  // The same for (x[row][i] - shift[i]) * scales[row].
  void (*scaled_moments)(const float* x, std::size_t stride, std::size_t rows, std::size_t n,
                         const float* shift, const float* scales, float* mean, float* variance);
};

extern const Kernels plain;
extern const Kernels avx2;
extern const Kernels avx_vnni;
extern const Kernels avx512_vnni;
extern const Kernels neon;

}  // namespace turnout::inference::kernels
