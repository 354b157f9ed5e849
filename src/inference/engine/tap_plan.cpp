#include "inference/engine/tap_plan.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace turnout::inference::engine {
namespace {

bool comes_before(const TapPlan::Entry& a, const TapPlan::Entry& b) {
  return std::pair(a.tap.layer, a.tap.site) < std::pair(b.tap.layer, b.tap.site);
}

}  // namespace

TapPlan::TapPlan(const ModelShape& shape, const TapStages& stages) {
  for (const std::vector<Tap>& taps : stages) {
    const Stage stage{deepest_layer(taps), size_, feature_size(shape, taps)};
    if (!stages_.empty() && stage.layer < stages_.back().layer) {
      fail("a stage that ends at layer {} cannot follow one that ends at layer {}", stage.layer,
           stages_.back().layer);
    }
    stages_.push_back(stage);
    for (const Tap& tap : taps) {
      entries_.push_back({tap, size_});
      size_ += feature_size(shape, tap);
    }
  }
  std::sort(entries_.begin(), entries_.end(), comes_before);
}

std::span<const TapPlan::Entry> TapPlan::at(int layer, Site site) const {
  const auto [first, last] =
      std::equal_range(entries_.begin(), entries_.end(), Entry{{layer, site}, 0}, comes_before);
  return {first, last};
}

}  // namespace turnout::inference::engine
