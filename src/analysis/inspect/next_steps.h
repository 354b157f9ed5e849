#pragma once

#include <string>
#include <vector>

#include "turnout/advice.h"

namespace turnout::analysis {

// Derives Advice::next_steps from the findings.
std::vector<std::string> next_steps(const Advice& advice);

}  // namespace turnout::analysis
