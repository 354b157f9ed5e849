// What `turnout train` says of how well its router does.
#pragma once

#include <string>

#include "turnout/router.h"

namespace turnout::cli {

// What became of the validation examples and the held-out ones, and how far that can be trusted.
std::string describe_training_scores(const RouterInfo& info);

std::string describe_budget(const ErrorBudget& budget);

}  // namespace turnout::cli
