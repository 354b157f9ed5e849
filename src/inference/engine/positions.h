// The tables of RoPE and of MPNet's relative position bias.
#pragma once

#include <cstddef>
#include <vector>

#include "base/tensor.h"
#include "inference/engine/config.h"

namespace turnout::inference::engine {

// [tokens][2][pairs]: the cosine of each of RoPE's angles, then the sine of each.
std::vector<float> rope_table(const Rope& rope, std::size_t tokens);

inline constexpr std::size_t kOffsetBuckets = 32;

// MPNet's bias as [heads][2 * tokens - 1], for the query's position minus the key's from 1 - tokens up.
// `buckets` is [kOffsetBuckets, heads].
std::vector<float> offset_bias_table(const Tensor& buckets, std::size_t tokens);

}  // namespace turnout::inference::engine
