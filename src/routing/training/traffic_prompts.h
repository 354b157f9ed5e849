#pragma once

#include <vector>

#include "routing/router/state.h"
#include "routing/training/training_set.h"

namespace turnout::routing {

// The distinct prompts of the options' unlabelled requests, or a sample of them, in an order that depends on
// their texts alone. If they are too few to learn from it gives none, and adds advice to the state.
std::vector<Prompt> traffic_prompts(const TrainOptions& options, const TrainingSet& set,
                                    Router::State& state);

}  // namespace turnout::routing
