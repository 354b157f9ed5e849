#pragma once

#include <memory>
#include <span>

#include "turnout/router.h"

namespace turnout {

std::shared_ptr<Router::State> train_router(std::span<const Example> examples, const TrainOptions& options,
                                            const Runtime& runtime);

}  // namespace turnout
