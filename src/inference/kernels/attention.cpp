#include "inference/kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "inference/kernels/buffer.h"

namespace turnout::inference::kernels {

// Scores are laid out as [key][query]. The softmax then needs no sums across lanes, and keys and values are
// read where they lie.
void attend(const Kernels& kernels, const AttentionHead& head) {
  constexpr std::size_t kQueriesAtOnce = 2 * kFloatGroup;
  thread_local Buffer<float> scratch;
  float* const transposed = at_least(scratch, (head.head_size + head.tokens) * kQueriesAtOnce);
  float* const scores = transposed + head.head_size * kQueriesAtOnce;
  const float scale = 1 / std::sqrt(static_cast<float>(head.head_size));

  for (std::size_t first = 0; first < head.tokens; first += kQueriesAtOnce) {
    const std::size_t queries = std::min(kQueriesAtOnce, head.tokens - first);
    const std::size_t width = round_up(queries, kFloatGroup);
    const std::size_t keys = head.causal ? first + queries : head.tokens;

    if (queries < width) std::fill_n(transposed, head.head_size * width, 0.F);
    for (std::size_t q = 0; q < queries; ++q) {
      const float* query = head.queries + (first + q) * head.stride;
      for (std::size_t i = 0; i < head.head_size; ++i) transposed[i * width + q] = query[i] * scale;
    }
    kernels.float_product({.a = head.keys,
                           .a_row_stride = head.stride,
                           .a_depth_stride = 1,
                           .b = transposed,
                           .b_stride = width,
                           .out = scores,
                           .out_stride = width,
                           .rows = keys,
                           .depth = head.head_size,
                           .columns = width});
    if (head.offset_bias != nullptr) {
      for (std::size_t key = 0; key < keys; ++key) {
        kernels.add(scores + key * width, head.offset_bias + first - key, queries);
      }
    }
    kernels.softmax_columns(scores, keys, width, head.causal ? first : kNoMask);
    kernels.float_product({.a = scores,
                           .a_row_stride = 1,
                           .a_depth_stride = width,
                           .b = head.values,
                           .b_stride = head.stride,
                           .out = head.out + first * head.out_stride,
                           .out_stride = head.out_stride,
                           .rows = queries,
                           .depth = keys,
                           .columns = head.head_size});
  }
}

}  // namespace turnout::inference::kernels
