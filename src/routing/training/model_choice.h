// Chooses the default method's model for whoever names none.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/router.h"

namespace turnout::routing {

struct ModelChoice {
  std::string model;                     // an alias
  std::vector<std::string> explanation;  // for RouterInfo::model_choice
  std::optional<Router> router{};        // if choosing has already trained it, on these examples and options
};

// Whether these options leave the model to choose_model().
bool leaves_model_open(const TrainOptions& options);

// The choice follows from the examples, the options and which models can be had. It may train routers, and
// downloads the weights of no model that cannot be chosen.
ModelChoice choose_model(std::span<const Example> examples, const TrainOptions& options,
                         const Runtime& runtime);

}  // namespace turnout::routing
