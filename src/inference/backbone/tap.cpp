#include "inference/backbone/tap.h"

#include <algorithm>

#include "base/fail.h"
#include "inference/backbone/pooling.h"

namespace turnout::inference {

std::size_t feature_size(const ModelShape& shape, const Tap& tap) {
  if (tap.layer < 0 || tap.layer > shape.layers) {
    fail("the model has no layer {}; choose one from 0 to {}", tap.layer, shape.layers);
  }
  const std::size_t width = shape.width(tap.site);
  if (width == 0 || (tap.site == Site::kHidden ? tap.normalised : tap.layer == 0)) {
    fail("layer {} of the model has no such projection", tap.layer);
  }
  if (tap.pooling == Pooling::kNormMoments) return 2;
  if (tap.pooling == Pooling::kNormHistogram) return NormHistogram::kSize;
  return tap.pooling == Pooling::kMoments ? 2 * width : width;
}

std::size_t feature_size(const ModelShape& shape, std::span<const Tap> taps) {
  std::size_t size = 0;
  for (const Tap& tap : taps) size += feature_size(shape, tap);
  return size;
}

int deepest_layer(std::span<const Tap> taps) {
  int deepest = 0;
  for (const Tap& tap : taps) deepest = std::max(deepest, tap.layer);
  return deepest;
}

}  // namespace turnout::inference
