#pragma once

#include <span>
#include <string>
#include <vector>

#include "turnout/evaluation.h"

namespace turnout::analysis {

// How many candidates a decision must list for top_10 to be right.
inline constexpr int kRanksScored = 10;

// What evaluate() gives, from one decision for each example.
Evaluation score_decisions(const Router& router, std::span<const Example> examples,
                           std::vector<Decision> decisions, const std::vector<std::string>& by = {});

}  // namespace turnout::analysis
