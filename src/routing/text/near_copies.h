#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace turnout::routing {

// Groups texts that differ only a little, such as by a word or a typo. Holding one out while another stays in
// would flatter a router. Each text joins the first earlier leader that it resembles, in constant time.
class NearCopies {
 public:
  // Groups count from 0, and never span labels.
  std::size_t group_of(std::string_view text, std::size_t label);

 private:
  // MinHash: two sketches agree in about the share of character sequences that their texts have in common.
  using Sketch = std::array<std::uint32_t, 48>;
  static Sketch sketch_of(std::string_view text);

  struct Leader {
    Sketch sketch;
    std::size_t bytes;
  };

  std::vector<Leader> leaders_;
  std::unordered_map<std::uint64_t, std::size_t> by_band_;
};

}  // namespace turnout::routing
