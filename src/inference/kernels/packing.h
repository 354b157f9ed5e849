// Turning rows of weights into the layouts that the products read.
#pragma once

#include <cstddef>
#include <cstdint>

#include "inference/kernels/kernels.h"

namespace turnout::inference::kernels {

// Names the rotation and rounding of weights and activations. Router files record it, since features depend
// on it.
inline constexpr int kQuantisationVersion = 1;
// Names the order of packed bytes. Only the cache of packed weights depends on it.
inline constexpr int kLayoutVersion = 1;

// Rotates and rounds the weights of one output, `blocks` * kBlock finite values, into their place in
// `packed`. Returns their scale.
float pack_int8_column(const Kernels& kernels, const float* weights, std::size_t blocks, std::size_t column,
                       std::uint8_t* packed);

// Float weights lie as [columns / kFloatPanel][depth][kFloatPanel], so that a product reads them in order.
inline constexpr std::size_t kFloatPanel = 32;

void pack_float_column(const float* weights, std::size_t depth, std::size_t column, float* packed);

// out[rows][columns] += inputs[rows][depth] times such weights; `columns` is a multiple of kFloatPanel.
void add_packed_product(const Kernels& kernels, const float* inputs, std::size_t input_stride,
                        std::size_t rows, std::size_t depth, const float* packed, std::size_t columns,
                        float* out, std::size_t out_stride);

}  // namespace turnout::inference::kernels
