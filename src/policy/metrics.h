#pragma once

#include <span>
#include <string>
#include <vector>

#include "turnout/evaluation.h"

namespace turnout {

// What became of one example of a route.
struct Outcome {
  std::string expected;
  std::vector<std::string> ranked;  // best first; none counts as wrong, and as a prediction of no route
};

// Fills the fields from `examples` to `confusions`, which stay zero if there are no outcomes.
Evaluation score_outcomes(std::span<const Outcome> outcomes);

}  // namespace turnout
