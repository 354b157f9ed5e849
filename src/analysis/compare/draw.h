// The rows that one run of a comparison trains and is tested on.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "turnout/comparison.h"

namespace turnout::analysis {

struct Draw {
  std::vector<Example> training;
  std::set<std::string> dropped;                 // the routes that were not drawn
  std::vector<std::vector<std::size_t>> tested;  // for each test set, indices among its examples, ascending
};

// For one seed, a smaller draw lies within a larger. If `tests` is empty a fifth is held out, as the one
// set tested, and the indices are among `examples`.
Draw draw_rows(std::span<const Example> examples, std::span<const TestSet> tests, const Contender& contender,
               std::optional<std::size_t> test_examples, unsigned seed);

}  // namespace turnout::analysis
