// Vector helpers for any width. `Isa` supplies Floats, Ints, fma() and store_bytes(). Each file defines its
// Isa in an unnamed namespace, which gives everything made from these templates internal linkage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numbers>
#include <utility>

#include "inference/kernels/kernels.h"

namespace turnout::inference::kernels {

template <typename Isa>
struct Vector {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;

  static constexpr std::size_t kLanes = sizeof(Floats) / sizeof(float);
  // Sums keep kFloatGroup partial sums at every width, so that they round alike.
  static constexpr std::size_t kPerGroup = kFloatGroup / kLanes;
  // Adding this leaves the nearest integer in the low bits of the mantissa.
  static constexpr float kRounder = 0x1.8p23F;
  static constexpr std::int32_t kRounderBits = 0x4B400000;

  static Floats splat(float x) { return x - Floats{}; }
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static Floats min(Floats a, Floats b) { return a < b ? a : b; }
  static Ints bits(Floats x) { return __builtin_bit_cast(Ints, x); }
  static Floats from_bits(Ints x) { return __builtin_bit_cast(Floats, x); }
  static Floats abs(Floats x) { return from_bits(bits(x) & INT32_MAX); }
  static Floats fma(Floats a, Floats b, Floats c) { return Isa::fma(a, b, c); }

  // Lanes past `count` read as `fill`, and are not written.
  [[gnu::always_inline]] static Floats load(const float* from, std::size_t count = kLanes, float fill = 0) {
    if (count < kLanes) return load_part(from, count, fill);
    Floats x;
    __builtin_memcpy(&x, from, sizeof x);
    return x;
  }
  [[gnu::always_inline]] static void store(float* to, Floats x, std::size_t count = kLanes) {
    if (count < kLanes) return store_part(to, x, count);
    __builtin_memcpy(to, &x, sizeof x);
  }

  // Calls body(index, count) for each vector of 0 to n.
  template <typename Body>
  [[gnu::always_inline]] static void each(std::size_t n, const Body& body) {
    std::size_t i = 0;
    for (; i + kLanes <= n; i += kLanes) body(i, kLanes);
    if (i < n) body(i, n - i);
  }

  // Lane i gets lane i ^ Distance.
  template <std::size_t Distance, typename V>
  static V partner(V x) {
    return partner<Distance>(x, std::make_index_sequence<kLanes>{});
  }

  // Each lane gets the total of the group's lanes that have its place in a quad.
  template <typename V>
  static V fold_to_quad(const V (&group)[kPerGroup]) {
    if constexpr (kLanes == 4) {
      return (group[0] + group[2]) + (group[1] + group[3]);
    } else if constexpr (kLanes == 8) {
      const V half = group[0] + group[1];
      return half + partner<4>(half);
    } else {
      const V half = group[0] + partner<8>(group[0]);
      return half + partner<4>(half);
    }
  }

  // The total of all lanes after sum = step(index, count, sum) for each vector of 0 to n.
  template <typename Step>
  [[gnu::always_inline]] static float total(std::size_t n, const Step& step) {
    Floats sums[kPerGroup] = {};
    std::size_t i = 0;
    for (; i + kFloatGroup <= n; i += kFloatGroup) {
      for (std::size_t v = 0; v < kPerGroup; ++v) sums[v] = step(i + v * kLanes, kLanes, sums[v]);
    }
    for (std::size_t v = 0; v < kPerGroup; ++v, i += kLanes) {
      if (i < n) sums[v] = step(i, n - i < kLanes ? n - i : kLanes, sums[v]);
    }
    const Floats quad = fold_to_quad(sums);
    return (quad[0] + quad[2]) + (quad[1] + quad[3]);
  }

  static float largest(Floats x) {
    if constexpr (kLanes > 8) x = max(x, partner<8>(x));
    if constexpr (kLanes > 4) x = max(x, partner<4>(x));
    x = max(x, partner<2>(x));
    return max(x, partner<1>(x))[0];
  }

  static Floats lane_numbers() { return lane_numbers(std::make_index_sequence<kLanes>{}); }

  // To 3 parts in 10^7. Arguments are held to +-60, which keeps slow subnormal numbers out of what follows.
  static Floats exp(Floats x) {
    x = min(splat(60), max(splat(-60), x));
    const Floats shifted = fma(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
    const Floats twos = shifted - kRounder;
    // ln 2 in two parts, the first so short that its product is exact.
    const Floats rest = fma(twos, splat(2.12194440e-4F), fma(twos, splat(-355.F / 512), x));
    constexpr float kTaylor[] = {1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2, 1, 1};
    Floats series = splat(1.F / 720);
    for (const float coefficient : kTaylor) series = fma(series, rest, splat(coefficient));
    return series * from_bits(((bits(shifted) + 127) & 0xFF) << 23);
  }

 private:
  [[gnu::noinline]] static Floats load_part(const float* from, std::size_t count, float fill) {
    Floats x = splat(fill);
    for (std::size_t i = 0; i < count; ++i) x[i] = from[i];
    return x;
  }
  [[gnu::noinline]] static void store_part(float* to, Floats x, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) to[i] = x[i];
  }
  template <std::size_t Distance, typename V, std::size_t... Lane>
  static V partner(V x, std::index_sequence<Lane...>) {
    return __builtin_shufflevector(x, x, (Lane ^ Distance)...);
  }
  template <std::size_t... Lane>
  static Floats lane_numbers(std::index_sequence<Lane...>) {
    return Floats{static_cast<float>(Lane)...};
  }
};

// Six rows of two vectors, with their operands, fill the sixteen registers of AVX2.
inline constexpr std::size_t kTileRows = 6;

// Calls tile.operator()<Rows>(first_row) on tiles of nearly equal height: a lone row would waste its loads.
template <typename Tile>
[[gnu::always_inline]] inline void for_row_tiles(std::size_t rows, const Tile& tile) {
  for (std::size_t row = 0; row < rows;) {
    const std::size_t left = rows - row;
    const std::size_t height = left >= 2 * kTileRows ? kTileRows : left > kTileRows ? (left + 1) / 2 : left;
    // clang-format off
    switch (height) {
      case 1: tile.template operator()<1>(row); break;
      case 2: tile.template operator()<2>(row); break;
      case 3: tile.template operator()<3>(row); break;
      case 4: tile.template operator()<4>(row); break;
      case 5: tile.template operator()<5>(row); break;
      default: tile.template operator()<kTileRows>(row);
    }
    // clang-format on
    row += height;
  }
}

}  // namespace turnout::inference::kernels
