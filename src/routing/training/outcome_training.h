#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "inference/model/model.h"
#include "turnout/router.h"

namespace turnout::routing {

// Whether these ask for a router of outcomes. Throws if they mix outcomes with what only labels have.
bool asks_for_outcomes(std::span<const Example> examples, const TrainOptions& options);

Router train_on_outcomes(std::span<const Example> examples, const TrainOptions& options,
                         const Runtime& runtime,
                         const std::function<inference::Model(std::string_view)>& open_model);

}  // namespace turnout::routing
