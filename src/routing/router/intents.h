#pragma once

#include <span>
#include <string_view>

#include "routing/router/state.h"

namespace turnout::routing {

// Sets each decision's `intents`, from the text that it was made on.
void find_intents(const Router::State& state, const inference::Backbone& backbone,
                  std::span<const std::string_view> texts, const RouteOptions& options,
                  std::span<Decision> decisions);

}  // namespace turnout::routing
