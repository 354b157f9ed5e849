#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "inference/backbone/backbone.h"
#include "turnout/runtime.h"

namespace turnout::inference {

// Runs prompts through a backbone a batch at a time, so that memory stays bounded.
struct FeatureStream {
  const Backbone& backbone;
  std::size_t threads;
  const ProgressCallback& progress;

  // Calls use(index of the first prompt, features) on successive batches.
  void run(std::span<const Prompt> prompts, const std::vector<Tap>& taps, std::string_view task,
           const std::function<void(std::size_t, std::span<const Features>)>& use) const;
};

}  // namespace turnout::inference
