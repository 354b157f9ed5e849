// The settings by which a method names one layer and its pooling.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "routing/heads/fitter.h"

namespace turnout::routing {

// In the order of Pooling.
inline constexpr std::array<std::string_view, 4> kVectorPoolings{"mean", "first", "last", "max"};

inline Pooling pooling_setting(const Settings& settings) {
  return static_cast<Pooling>(choice_setting(settings, "pooling", kVectorPoolings));
}

inline int deepest_allowed(const FitContext& context) {
  return context.deepest_layer.value_or(context.shape.layers);
}

inline std::optional<int> layer_setting(const FitContext& context) {
  return integer_setting(context.settings, "layer", 0, deepest_allowed(context));
}

inline Settings settings_of(const Tap& tap) {
  return {{"layer", std::to_string(tap.layer)},
          {"pooling", std::string(kVectorPoolings.at(static_cast<std::size_t>(tap.pooling)))}};
}

}  // namespace turnout::routing
