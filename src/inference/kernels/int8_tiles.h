// What the int8 products of all instruction sets share.
#pragma once

#include "inference/kernels/vector.h"

namespace turnout::inference::kernels {

template <typename Isa>
struct Int8Tiles {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Size = std::size_t;

  // Fetches the next strip of weights while this one is multiplied, a share for each block of each tile of
  // rows, so that memory is busy all the time and not only during a strip's first tile.
  struct Prefetcher {
    std::uintptr_t next;  // a number, since the last strip's successor lies outside the matrix
    Size lines_per_block;

    [[gnu::always_inline]] void advance() {
      constexpr Size kLineBytes = 64;
      std::uintptr_t line = next;
      next += lines_per_block * kLineBytes;
      for (const std::uintptr_t end = next; line != end; line += kLineBytes) {
        __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      }
    }
  };

  // Calls tile.operator()<Rows>(row, column, weights, prefetcher) over strips of `Columns` outputs.
  template <Size Columns, typename Tile>
  [[gnu::always_inline]] static void for_tiles(const Int8Product& p, const Tile& tile) {
    const Size strip_bytes = Columns * p.blocks * kBlock;
    const Size row_tiles = (p.rows + kTileRows - 1) / kTileRows;
    const Size lines_per_block = (Columns + row_tiles - 1) / row_tiles;
    for (Size column = 0; column < p.columns; column += Columns) {
      const std::uint8_t* weights = p.weights + column / Columns * strip_bytes;
      Prefetcher prefetcher{reinterpret_cast<std::uintptr_t>(weights + strip_bytes), lines_per_block};
      for_row_tiles(p.rows, [&]<Size Rows>(Size row) {
        tile.template operator()<Rows>(row, column, weights, prefetcher);
      });
    }
  }

  [[gnu::always_inline]] static void store(const Int8Product& p, Size row, Size column, Ints sums) {
    const Floats scale = p.row_scales[row].scale * V::load(p.weight_scales + column);
    V::store(p.out + row * p.out_stride + column,
             __builtin_convertvector(sums, Floats) * scale + V::load(p.bias + column));
  }

  // The product for processors with a four-way byte dot product, Isa::dot_quads, on tiles of `Vectors`
  // vectors.
  template <Size Vectors>
  static void dot_product(const Int8Product& p) {
    for_tiles<Vectors * V::kLanes>(
        p, [&]<Size Rows>(Size row, Size column, const std::uint8_t* weights, Prefetcher& prefetcher) {
          dot_tile<Rows, Vectors>(p, row, column, weights, prefetcher);
        });
  }

 private:
  template <Size Rows, Size Vectors>
  static void dot_tile(const Int8Product& p, Size row, Size column, const std::uint8_t* weights,
                       Prefetcher& prefetcher) {
    const Size blocks = p.blocks;
    const Size panel_bytes = kPanel * blocks * kBlock;
    Ints sums[Rows * Vectors];
#pragma GCC unroll 24
    for (Size i = 0; i < Rows * Vectors; ++i) sums[i] = Ints{} + p.row_scales[row + i / Vectors].offset;

    for (Size block = 0; block < blocks; ++block) {
      const ActivationBlock* inputs = p.activations + row * blocks + block;
      prefetcher.advance();
#pragma GCC unroll 1
      for (Size step = 0; step < kStepsPerBlock; ++step, weights += kStepBytes) {
        Ints loaded[Vectors];
#pragma GCC unroll 4
        for (Size v = 0; v < Vectors; ++v) {
          const Size output = v * V::kLanes;
          __builtin_memcpy(&loaded[v], weights + output / kPanel * panel_bytes + output % kPanel * kQuad,
                           sizeof(Ints));
        }
#pragma GCC unroll 24
        for (Size i = 0; i < Rows * Vectors; ++i) {
          std::int32_t quad = 0;
          __builtin_memcpy(&quad, inputs[i / Vectors * blocks].values + step * kQuad, sizeof quad);
          sums[i] = Isa::dot_quads(sums[i], loaded[i % Vectors], Ints{} + quad);
        }
      }
    }
#pragma GCC unroll 24
    for (Size i = 0; i < Rows * Vectors; ++i)
      store(p, row + i / Vectors, column + i % Vectors * V::kLanes, sums[i]);
  }
};

}  // namespace turnout::inference::kernels
