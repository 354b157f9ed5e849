// Data that is read for a router which already has its routes.
#pragma once

#include <string>
#include <vector>

#include "turnout/examples.h"

namespace turnout::cli {

// Gives a label that differs from one route only in case, spacing or Unicode form that route's spelling, and
// says so.
void match_known_spellings(std::vector<Example>& examples, const std::vector<std::string>& routes);

// The same for a dataset, unless it is JSON Lines, whose labels are exact. A new route whose examples are all
// names of `routes` is their parent.
void match_known_routes(Dataset& dataset, const std::vector<std::string>& routes);

}  // namespace turnout::cli
