// Flags that fail a user's CI.
#pragma once

#include <optional>

#include "cli/flags.h"
#include "turnout/difference.h"
#include "turnout/evaluation.h"

namespace turnout::cli {

struct ScoreGates {
  std::optional<double> min_routed_right;
  std::optional<double> min_stopped;
  std::optional<double> max_wrong_among_routed;
  std::optional<double> min_accuracy;
  std::optional<double> min_route_recall;

  bool operator==(const ScoreGates&) const = default;
};

void add_score_gates(Flags& flags, ScoreGates& gates);
void add_change_gate(Flags& flags, std::optional<double>& max_changed);

// These throw one Error that names all that fell short.
void enforce(const ScoreGates& gates, const Evaluation& scores, const RouterInfo& router);
void enforce(std::optional<double> max_changed, const Difference& difference);

}  // namespace turnout::cli
