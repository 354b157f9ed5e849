// Data that is read for a router which already has its routes.
#pragma once

#include <string>
#include <vector>

#include "turnout/examples.h"

namespace turnout::cli {

// Gives a label that differs from one route only in case, spacing or Unicode form that route's spelling, and
// says so.
void spell_as_known(std::vector<Example>& examples, const std::vector<std::string>& routes);

// The same, but for JSON Lines, whose labels are exact. A new route whose examples are all names of `routes`
// is their parent.
void fit_to_known(Dataset& dataset, const std::vector<std::string>& routes);

}  // namespace turnout::cli
