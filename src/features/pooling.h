#pragma once

#include <cstddef>

#include "features/tap.h"
#include "kernels/kernels.h"

namespace turnout {

// One activation a token, for at least one token.
struct TokenRows {
  const float* values;
  std::size_t stride;
  std::size_t tokens;
  std::size_t width;
};

// Writes as many floats as feature_size() says.
void pool_tokens(const kernels::Kernels& kernels, Pooling pooling, const TokenRows& rows, float* out);

}  // namespace turnout
