#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/decision.h"
#include "turnout/evaluation.h"

namespace turnout::routing {

// What became of one example.
struct Outcome {
  std::optional<std::string> expected;  // none for a negative
  std::vector<std::string> ranked;      // best first; none counts as wrong, and as a prediction of no route
  Verdict verdict = Verdict::kRouted;
  float confidence = 0;
  float in_scope = 0;
  float certainty = 0;
};

Outcome outcome_of(const Example& example, const Decision& decision);

std::optional<Mistake::Kind> mistake_in(const Outcome& outcome);

// Returns part / whole, or nothing if the whole is empty.
std::optional<double> share_of(std::size_t part, std::size_t whole);

// Counts one row. `route` is where it was sent, if anywhere.
void count_routing(const std::optional<std::string>& expected, const std::optional<std::string>& route,
                   RoutingCounts& counts);

// Fills every field that the outcomes alone determine.
Evaluation score_outcomes(std::span<const Outcome> outcomes);

// Fills the fields from `examples` on.
GroupScore score_group(std::span<const Outcome> outcomes);

}  // namespace turnout::routing
