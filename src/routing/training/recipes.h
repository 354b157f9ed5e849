// How each method reads a prompt.
#pragma once

#include "routing/heads/methods.h"
#include "routing/router/state.h"
#include "routing/training/training_set.h"

namespace turnout::routing {

// Sets the state's recipe and the settings that describe it. Our own method adds the routes' names to `set`.
void choose_recipe(const Method& method, const TrainOptions& options, const ProgressCallback& progress,
                   TrainingSet& set, Router::State& state);

// The same for a router of outcomes, which reads both ends of a prompt as it was written.
void choose_outcome_recipe(std::span<const Example> examples, const TrainOptions& options,
                           const ProgressCallback& progress, Router::State& state);

// Visits the parts of an example that can reach the model.
void for_texts_read(const InputRecipe& recipe, const Request& request,
                    const std::function<void(std::string_view)>& visit);

// Throws, naming its place, if the example has no text to read.
Reading read_example(const Router::State& state, const Example& example, Extract extract = Extract::kWhole);

}  // namespace turnout::routing
