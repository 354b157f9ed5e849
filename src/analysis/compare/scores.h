// From each seed's evaluation to means and deviations.
#pragma once

#include <span>
#include <string>

#include "turnout/comparison.h"
#include "turnout/evaluation.h"

namespace turnout::analysis {

// `values` is not empty.
Spread spread_of(std::span<const double> values);

TestScores summarise(std::string test, std::span<const Evaluation> seeds);

}  // namespace turnout::analysis
