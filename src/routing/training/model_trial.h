// Tries the models `small` and `accurate` on a user's examples, to see whether the faster one would do.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "routing/training/training_set.h"
#include "turnout/router.h"

namespace turnout::routing {

// Whether there are examples enough for a trial to show anything.
bool can_try_models(const TrainingSet& set);

// Says where the router with `small` falls short of the one with `accurate`, if it does.
std::optional<std::string> shortfall_of(const RouterInfo& small, const RouterInfo& accurate);

// A part of the examples of some routes, and others of the same routes that are worded least like them.
struct Rewording {
  std::vector<Example> taught;
  std::vector<Example> asked;
};
Rewording rewording_of(const TrainingSet& set);

// The examples that a trial trains on in place of a large set: some routes, each with enough of its rows.
std::vector<Example> trial_sample(const TrainingSet& set);

struct ModelTrial {
  std::optional<std::string> shortfall;  // of `small`; none if it is as good
  std::optional<Router> router;          // with the winning model, if the trial trained on all the examples
};

// `set` is made of `examples` and the options' routes.
ModelTrial try_models(std::span<const Example> examples, const TrainingSet& set, const TrainOptions& options,
                      const Runtime& runtime);

}  // namespace turnout::routing
