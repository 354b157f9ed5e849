#pragma once

#include <span>
#include <string>
#include <vector>

#include "turnout/evaluation.h"

namespace turnout::analysis {

// How many candidates a decision must list for top_10 to be right.
inline constexpr int kRanksScored = 10;

// Fails unless the scores of these examples can be split by the field.
void check_field(std::span<const Example> examples, const std::string& field);

// What evaluate() gives, from one decision for each example.
Evaluation score_decisions(const Router& router, std::span<const Example> examples,
                           std::vector<Decision> decisions, const std::vector<std::string>& by = {});

}  // namespace turnout::analysis
