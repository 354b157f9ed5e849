#include "routing/text/near_copies.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

#include "base/hash.h"
#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kSequenceCharacters = 4;
constexpr std::size_t kComparedBytes = 2000;
constexpr std::size_t kBand = 3;
// Alike, or one is the other inside a template: then they share all that their lengths allow.
bool are_near(double resemblance, std::size_t bytes, std::size_t other_bytes) {
  const double most_possible =
      static_cast<double>(std::min(bytes, other_bytes)) / static_cast<double>(std::max(bytes, other_bytes));
  return resemblance >= std::clamp(0.85 * most_possible, 0.4, 0.65);
}

}  // namespace

NearCopies::Sketch NearCopies::sketch_of(std::string_view text) {
  const std::string lower = ascii_lowercase(text.substr(0, kComparedBytes));
  Sketch sketch;
  sketch.fill(UINT32_MAX);
  // Four bytes would be about one letter of Thai, or one emoji, and unrelated texts share most of those.
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at <= lower.size(); ++at) {
    if (at == 0 || at == lower.size() || !inference::is_continuation_byte(lower[at])) starts.push_back(at);
  }
  for (std::size_t i = 0; i == 0 || i + kSequenceCharacters < starts.size(); ++i) {
    const std::size_t end = starts[std::min(i + kSequenceCharacters, starts.size() - 1)];
    std::uint64_t state = fast_hash(std::string_view(lower).substr(starts[i], end - starts[i]));
    for (std::uint32_t& least : sketch) {
      state = state * 6364136223846793005U + 1;  // a linear congruential step gives each slot its own hash
      least = std::min(least, static_cast<std::uint32_t>(state >> 32));
    }
  }
  return sketch;
}

std::size_t NearCopies::group_of(std::string_view text, std::size_t label) {
  const Sketch sketch = sketch_of(text);
  const std::size_t bytes = std::min(text.size(), kComparedBytes);
  // An exact copy must find its leader even if others have taken all of the leader's bands.
  const auto key = [&](std::size_t first, std::size_t count) {
    return fast_hash({reinterpret_cast<const char*>(&sketch[first]), count * sizeof sketch[0]},
                     label * sketch.size() + first);
  };
  const std::uint64_t whole = key(0, sketch.size());
  if (const auto copy = by_band_.find(whole); copy != by_band_.end()) return copy->second;

  for (std::size_t first = 0; first < sketch.size(); first += kBand) {
    const auto found = by_band_.find(key(first, kBand));
    if (found == by_band_.end()) continue;
    const Leader& leader = leaders_[found->second];
    const double shared = std::inner_product(sketch.begin(), sketch.end(), leader.sketch.begin(), 0.0,
                                             std::plus(), std::equal_to());
    if (!are_near(shared / static_cast<double>(sketch.size()), bytes, leader.bytes)) continue;
    const std::size_t group = found->second;
    return by_band_[whole] = group;
  }
  for (std::size_t first = 0; first < sketch.size(); first += kBand)
    by_band_.try_emplace(key(first, kBand), leaders_.size());
  leaders_.push_back({sketch, bytes});
  return by_band_[whole] = leaders_.size() - 1;
}

}  // namespace turnout::routing
