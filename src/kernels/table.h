#pragma once

#include "kernels/float_loops.h"
#include "kernels/float_tiles.h"
#include "kernels/kernels.h"
#include "kernels/quantise_loops.h"

namespace turnout::kernels {

// An instruction set's own int8 product, and the shared loops at its width.
template <typename Isa>
consteval Kernels make_table(const char* name, void (*int8_product)(const Int8Product&)) {
  using Loops = FloatLoops<Isa>;
  return {.name = name,
          .int8_product = int8_product,
          .float_product = FloatTiles<Isa>::product,
          .rotate = QuantiseLoops<Isa>::rotate,
          .quantise = QuantiseLoops<Isa>::quantise,
          .dot = Loops::dot,
          .dot_bytes = QuantiseLoops<Isa>::dot_bytes,
          .weighted_spread = Loops::weighted_spread,
          .add = Loops::add,
          .layer_norm = Loops::layer_norm,
          .rms_norm = Loops::rms_norm,
          .gelu = Loops::gelu,
          .swiglu = Loops::swiglu,
          .rope = Loops::rope,
          .softmax = Loops::softmax,
          .softmax_columns = Loops::softmax_columns,
          .column_moments = Loops::column_moments};
}

}  // namespace turnout::kernels
