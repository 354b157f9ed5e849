#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/compare/runs.h"

namespace turnout::analysis {

// Gives the runs of one LLM contender their decisions, and the standing its time, tokens and cost. A question
// that comes again is not asked again. A failed call counts as an abstention, of which the result warns; it
// throws if the first call fails, or several in a row.
std::optional<std::string> run_llm(std::span<Run> seeds, std::span<const std::span<const Example>> tests,
                                   const CompareOptions& options, const ProgressCallback& progress,
                                   Standing& standing);

}  // namespace turnout::analysis
