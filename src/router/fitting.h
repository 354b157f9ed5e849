// Whole trainings: from a user's examples, and again from a router's own.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "router/state.h"

namespace turnout {

// `open_model`, if it is set, takes the place of Model::open().
std::shared_ptr<Router::State> train_router(std::span<const Example> examples, const TrainOptions& options,
                                            const Runtime& runtime,
                                            const std::function<Model(std::string_view)>& open_model = {});

// refit(), with no comparison: the result is always the new fit.
Router fit_again(const Router& router, const ProgressCallback& progress);

}  // namespace turnout
