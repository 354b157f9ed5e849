#pragma once

#include "inference/kernels/float_loops.h"
#include "inference/kernels/float_tiles.h"
#include "inference/kernels/kernels.h"
#include "inference/kernels/quantise_loops.h"

namespace turnout::inference::kernels {

// An instruction set's own products of bytes, and the shared loops at its width.
template <typename Isa>
consteval Kernels make_table(
    const char* name, decltype(Kernels::int8_product) int8_product,
    decltype(Kernels::dot_byte_rows) dot_byte_rows = QuantiseLoops<Isa>::dot_byte_rows) {
  using Loops = FloatLoops<Isa>;
  return {.name = name,
          .strip = Vector<Isa>::kLanes > 8 ? kBlock : kBlock / 2,
          .int8_product = int8_product,
          .float_product = FloatTiles<Isa>::product,
          .half_product = FloatTiles<Isa>::half_product,
          .rotate = QuantiseLoops<Isa>::rotate,
          .quantise = QuantiseLoops<Isa>::quantise,
          .dot = Loops::dot,
          .squared_distance = Loops::squared_distance,
          .dot_bytes = QuantiseLoops<Isa>::dot_bytes,
          .dot_byte_rows = dot_byte_rows,
          .weighted_spread = Loops::weighted_spread,
          .add = Loops::add,
          .layer_norm = Loops::layer_norm,
          .rms_norm = Loops::rms_norm,
          .gelu = Loops::gelu,
          .swiglu = Loops::swiglu,
          .rope = Loops::rope,
          .softmax = Loops::softmax,
          .softmax_columns = Loops::softmax_columns,
          .column_moments = Loops::column_moments,
          .scaled_moments = Loops::scaled_moments};
}

}  // namespace turnout::inference::kernels
