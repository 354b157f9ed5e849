#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "router/state.h"

namespace turnout {

// Calls use(index of the first prompt, features) on successive batches, so that memory stays bounded.
void stream_features(const Router::State& state, std::span<const Prompt> prompts,
                     const std::vector<Tap>& taps, std::string_view task, const ProgressCallback& progress,
                     const std::function<void(std::size_t, std::span<const Features>)>& use);

}  // namespace turnout
