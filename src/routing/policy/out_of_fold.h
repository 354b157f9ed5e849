// Sets thresholds from out-of-fold predictions.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "routing/policy/verdicts.h"
#include "turnout/router.h"

namespace turnout::routing {

// What the stages predict for a labelled row that none of them was fitted on.
struct OutOfFoldRow {
  std::size_t route;                    // the right answer; kNoRoute for a negative
  std::vector<Prediction> predictions;  // by stage
  Draw draw = Draw::kNone;
};

// The stage that answers. `exit_scores` has an entry for each stage but the last.
std::size_t answering_stage(const OutOfFoldRow& row, std::span<const float> exit_scores,
                            const Thresholds& thresholds);

RoutingCounts count_routing(std::span<const OutOfFoldRow> rows, std::span<const float> exit_scores,
                            const Thresholds& thresholds);

// The lowest scope score at which `stage` may answer in place of the last at almost no cost; none if the rows
// do not show one.
std::optional<float> fit_exit_score(std::span<const OutOfFoldRow> rows,
                                    std::span<const OutOfFoldRow> near_misses, std::size_t stage,
                                    const Thresholds& thresholds);

// Raises the threshold of certainty, as little as it can, until the error among routed rows is at most
// `max_error` with 90% confidence. If none does that, it asks for a certainty of 1 - max_error and promises
// nothing.
ErrorBudget meet_error_budget(std::span<const OutOfFoldRow> rows, std::span<const float> exit_scores,
                              double max_error, Thresholds& thresholds);

// Whether so few errors among these routed rows show, with that confidence, that the rate is within the
// budget.
bool can_promise(std::size_t errors, std::size_t routed, double max_error);

// The chance of at most `errors` in `trials`.
double binomial_cdf(std::size_t errors, std::size_t trials, double rate);

}  // namespace turnout::routing
