// Compares requests with descriptions that no training has seen. docs/methods.md#a-requests-own-routes
// explains it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/recent_map.h"
#include "inference/model/loaded_model.h"
#include "routing/text/recipe.h"
#include "turnout/request.h"

namespace turnout::routing {

// It reads the mean of one layer, whatever the router's method. Thread-safe.
class DescriptionSpace {
 public:
  using Vector = std::shared_ptr<const std::vector<float>>;

  // The cache keeps at least this many of the vectors that were last used, and at most twice as many.
  static constexpr std::size_t kCached = 4096;

  // Runs the model on the reference routes. `layer` is loaded.
  DescriptionSpace(std::shared_ptr<const inference::LoadedModel> loaded, InputRecipe recipe, int layer);

  const inference::Tap& tap() const { return tap_; }
  // Runs the model on those that are not in the cache.
  std::vector<Vector> vectors_of(std::span<const RequestRoute* const> routes) const;
  // How well a request's mean at tap() matches each route: about 0 if the two are unrelated, and about 1 if
  // it asks for the route in other words.
  std::vector<float> matches(std::span<const float> request, std::span<const Vector> routes) const;
  float cosine_of(float match) const { return unrelated_ + match * (related_ - unrelated_); }

 private:
  // Each text's mean at unit length, or zeros if it has nothing to read.
  std::vector<std::vector<float>> means_of(std::span<const std::string> texts) const;

  std::shared_ptr<const inference::LoadedModel> loaded_;
  InputRecipe recipe_;
  inference::Tap tap_;
  // What all texts of a kind have in common says nothing of a route.
  std::vector<float> usual_description_;
  std::vector<float> usual_request_;
  float unrelated_ = 0;  // cosines
  float related_ = 1;
  std::uint64_t secret_;  // seeds the cache's keys, so that no caller can aim at another's
  mutable RecentMap<Vector> cache_{kCached};
};

}  // namespace turnout::routing
