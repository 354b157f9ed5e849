// Training and testing many routers on shared passes of their models.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "routing/training/training.h"
#include "turnout/comparison.h"

namespace turnout::analysis {

// The rows that one run trains and is tested on.
struct Draw {
  std::vector<Example> training;
  std::set<std::string> dropped;                 // the routes that were not drawn
  std::vector<std::vector<std::size_t>> tested;  // for each test set, indices among its examples, ascending
};

// For one seed, a smaller draw lies within a larger. If `tests` is empty a fifth is held out, as the one
// set tested, and the indices are among `examples`.
Draw draw_rows(std::span<const Example> examples, std::span<const TestSet> tests, const Contender& contender,
               std::optional<std::size_t> test_examples, unsigned seed);

// One contender with one seed.
struct Run {
  std::size_t contender = 0;
  std::shared_ptr<const Draw> draw;
  std::unique_ptr<routing::Training> training{};  // until there is a router
  std::optional<Router> router{};
  std::vector<std::vector<Decision>> decisions{};  // for each test set, of the draw's rows
};

// Divides the runs into groups that read text alike with one model, and that fit in memory together.
std::vector<std::vector<Run*>> group_runs(std::span<Run* const> runs);

struct PassCounts {
  std::size_t asked = 0;
  std::size_t run = 0;
};

// Gives each run of the group its router and its decisions. The model has been loaded.
// `feature_bytes` bounds the features that are held at once.
PassCounts run_group(std::span<Run* const> group, std::span<const std::span<const Example>> tests,
                     const ProgressCallback& progress, std::size_t feature_bytes = std::size_t{512} << 20);

// Gives the runs of one LLM contender their decisions, and the standing its time, tokens and cost. A question
// that comes again is not asked again. A failed call counts as an abstention, of which the result warns; it
// throws if the first call fails, or several in a row.
std::optional<std::string> run_llm(std::span<Run> seeds, std::span<const std::span<const Example>> tests,
                                   const CompareOptions& options, const ProgressCallback& progress,
                                   Standing& standing);

}  // namespace turnout::analysis
