#include "routing/linalg/sketch.h"

#include <algorithm>
#include <bit>

namespace turnout::routing {
namespace {

std::vector<NearSketch> find_near(const Sketch& query, std::span<const Sketch> sketches, std::size_t limit) {
  const auto [a, b, c, d] = query;
  std::vector<NearSketch> near;
  for (std::size_t place = 0; place < sketches.size(); ++place) {
    const Sketch& other = sketches[place];
    const std::size_t distance = std::popcount(a ^ other[0]) + std::popcount(b ^ other[1]) +
                                 std::popcount(c ^ other[2]) + std::popcount(d ^ other[3]);
    if (distance <= limit) near.push_back({place, distance});
  }
  return near;
}

#ifdef __x86_64__
// The first processors of x86-64 lacked that instruction, so the compiler does not use it unasked.
[[gnu::target("popcnt"), gnu::flatten]] std::vector<NearSketch> find_near_with_popcnt(
    const Sketch& query, std::span<const Sketch> sketches, std::size_t limit) {
  return find_near(query, sketches, limit);
}
#endif

}  // namespace

Sketch sketch_of(std::span<const std::int8_t> vector) {
  std::array<std::int16_t, kSketchBits> sums{};
  for (std::size_t first = 0; first < vector.size(); first += kSketchBits) {
    const std::size_t count = std::min(kSketchBits, vector.size() - first);
    for (std::size_t i = 0; i < count; ++i) sums[i] = static_cast<std::int16_t>(sums[i] + vector[first + i]);
  }
  Sketch sketch{};
  for (std::size_t bit = 0; bit < 64; ++bit) {
    for (std::size_t word = 0; word < sketch.size(); ++word)
      sketch[word] = (sketch[word] << 1) | (sums[64 * word + bit] < 0 ? 1 : 0);
  }
  return sketch;
}

std::vector<NearSketch> sketches_near(const Sketch& query, std::span<const Sketch> sketches,
                                      std::size_t limit) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("popcnt") != 0) return find_near_with_popcnt(query, sketches, limit);
#endif
  return find_near(query, sketches, limit);
}

}  // namespace turnout::routing
