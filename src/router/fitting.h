// Whole trainings: from a user's examples, and again from a router's own.
#pragma once

#include <memory>
#include <span>

#include "router/state.h"

namespace turnout {

std::shared_ptr<Router::State> train_router(std::span<const Example> examples, const TrainOptions& options,
                                            const Runtime& runtime);

}  // namespace turnout
