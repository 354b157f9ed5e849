// A vector's direction in a few bits. The share of bits in which two sketches differ is about the angle
// between their vectors over pi, so sketches pick out the few vectors that are worth comparing in full.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace turnout::routing {

inline constexpr std::size_t kSketchBits = 256;
using Sketch = std::array<std::uint64_t, kSketchBits / 64>;

// Each bit is the sign of the sum of every kSketchBits-th value.
Sketch sketch_of(std::span<const std::int8_t> vector);

struct NearSketch {
  std::size_t place;
  std::size_t distance;  // in how many bits it differs from the query
};

// Those at a distance of `limit` or less, in order.
std::vector<NearSketch> sketches_near(const Sketch& query, std::span<const Sketch> sketches,
                                      std::size_t limit);

}  // namespace turnout::routing
