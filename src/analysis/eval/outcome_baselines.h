// The simpler ways of choosing a model that a router of outcomes is measured against.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "routing/outcomes/estimates.h"
#include "turnout/outcomes.h"

namespace turnout::analysis {

// Each gives its curve, and its saving where it keeps `kept`. `best` is the model that they are relative to.
OutcomeBaseline random_mix(const routing::Estimates& table, std::size_t best, double kept);
// The shortest prompts go to one other model. `lengths` is by row.
OutcomeBaseline length_alone(const routing::Estimates& table, std::size_t best, double kept,
                             std::span<const double> lengths);
// It knows every score and cost beforehand.
OutcomeBaseline oracle_of(const routing::Estimates& table, std::size_t best, double kept);

// The average performance gap recovered, for a table of two models, if rows of higher priority are the first
// to go to the better one. None if the two score the same.
std::optional<double> apgr_of(const routing::Estimates& table, std::size_t best,
                              std::span<const double> priorities);

}  // namespace turnout::analysis
