#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/recent_map.h"
#include "routing/text/recipe.h"
#include "turnout/router.h"

namespace turnout::serving::screen {

// A router's probabilities for texts as they are: no greeting, harness block or middle is left out, and
// whether they are in scope does not count. It caches recent results. Thread-safe.
class RouteScorer {
 public:
  struct Reading {
    std::vector<std::pair<std::size_t, float>> routes{};  // all but the negligible ones, best first
    bool is_exact_match = false;                          // of an example that was learned
    bool is_truncated = false;

    // Sums over the routes for which `is_sought` is true.
    float probability(const std::vector<bool>& is_sought) const;
  };

  explicit RouteScorer(Router router);

  const Router& router() const { return router_; }
  std::vector<Reading> read(std::span<const std::string_view> texts) const;
  // The mean of the deepest layer, at unit length.
  std::vector<std::vector<float>> embed(std::span<const std::string_view> texts) const;

 private:
  Router router_;
  routing::InputRecipe recipe_;
  mutable RecentMap<Reading> readings_{100'000};
};

// XXH3 with a seed of this process's own, which keeps anyone from making a harmless text with the hash of a
// private one.
std::uint64_t cache_key(std::string_view text, std::uint64_t salt = 0);

}  // namespace turnout::serving::screen
