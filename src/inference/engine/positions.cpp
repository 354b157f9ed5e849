#include "inference/engine/positions.h"

#include <cmath>

namespace turnout::inference::engine {
namespace {

// Eight exact distances, then two buckets for each doubling up to 128.
std::size_t bucket_of_distance(std::size_t distance) {
  constexpr std::size_t kExact = 8;
  if (distance < kExact) return distance;
  std::size_t bucket = kExact;
  while (bucket + 1 < kOffsetBuckets / 2 && distance * distance >= kExact * kExact << (bucket + 1 - kExact))
    ++bucket;
  return bucket;
}

}  // namespace

std::vector<float> rope_table(const Rope& rope, std::size_t tokens) {
  const std::size_t pairs = rope.factors.size();
  std::vector<float> table(tokens * 2 * pairs);
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    // Angles are rounded to float, as they were when the model was trained.
    const float exponent = static_cast<float>(pair) / static_cast<float>(pairs);
    const float frequency = 1 / (rope.factors[pair] * static_cast<float>(std::pow(rope.theta, exponent)));
    for (std::size_t token = 0; token < tokens; ++token) {
      const double angle = static_cast<float>(token) * frequency;
      table[token * 2 * pairs + pair] = static_cast<float>(std::cos(angle)) * rope.attention_factor;
      table[token * 2 * pairs + pairs + pair] = static_cast<float>(std::sin(angle)) * rope.attention_factor;
    }
  }
  return table;
}

std::vector<float> offset_bias_table(const Tensor& buckets, std::size_t tokens) {
  const std::size_t heads = buckets.shape[1];
  const std::size_t offsets = 2 * tokens - 1;
  const std::vector<float> bias = buckets.floats();
  std::vector<float> table(heads * offsets);
  for (std::size_t i = 0; i < offsets; ++i) {
    const bool key_is_later = i + 1 < tokens;
    const std::size_t bucket = key_is_later ? kOffsetBuckets / 2 + bucket_of_distance(tokens - 1 - i)
                                            : bucket_of_distance(i + 1 - tokens);
    for (std::size_t head = 0; head < heads; ++head) table[head * offsets + i] = bias[bucket * heads + head];
  }
  return table;
}

}  // namespace turnout::inference::engine
