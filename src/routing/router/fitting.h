// Whole trainings: from a user's examples, and again from a router's own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "routing/router/state.h"

namespace turnout::routing {

// `open_model`, if it is set, takes the place of Model::open().
std::shared_ptr<Router::State> train_router(
    std::span<const Example> examples, const TrainOptions& options, const Runtime& runtime,
    const std::function<inference::Model(std::string_view)>& open_model = {});

// refit(), with no comparison: the result is always the new fit.
Router fit_again(const Router& router, const std::vector<Example>& validation,
                 const ProgressCallback& progress);
// The share of the distinct examples that it routes which go wrong.
double routed_error_on(const Router& router, std::span<const Example> examples,
                       const ProgressCallback& progress);
// Why `refitted` cannot be kept, if it falls short of the error budget that `router` was trained with.
std::optional<std::string> budget_fault(const Router& router, const Router& refitted,
                                        std::span<const Example> validation,
                                        const ProgressCallback& progress);

}  // namespace turnout::routing
