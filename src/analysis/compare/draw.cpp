#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/compare/runs.h"
#include "base/fail.h"
#include "base/random.h"
#include "routing/training/training_set.h"

namespace turnout::analysis {
namespace {

using Indices = std::vector<std::size_t>;

Indices all_of(std::span<const Example> examples) {
  Indices indices(examples.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

// Keeps at most `max_each` of each label, and none of the `dropped` routes.
Indices sample(std::span<const Example> examples, Indices indices, std::optional<std::size_t> max_each,
               const std::set<std::string>& dropped, unsigned seed) {
  Random(seed).shuffle(indices);
  std::map<std::optional<std::string>, std::size_t> taken;
  Indices kept;
  for (const std::size_t index : indices) {
    const std::optional<std::string>& route = examples[index].route;
    if (route && dropped.contains(*route)) continue;
    if (++taken[route] <= max_each.value_or(SIZE_MAX)) kept.push_back(index);
  }
  std::ranges::sort(kept);
  return kept;
}

std::set<std::string> routes_left_out(std::vector<std::string> routes, std::size_t wanted, unsigned seed) {
  if (wanted < 2 || wanted > routes.size())
    fail<UsageError>("cannot draw {} of the data's {} routes; ask for 2 to {}", wanted, routes.size(),
                     routes.size());
  Random(seed).shuffle(routes);
  return {routes.begin() + static_cast<std::ptrdiff_t>(wanted), routes.end()};
}

}  // namespace

Draw draw_rows(std::span<const Example> examples, std::span<const TestSet> tests, const Contender& contender,
               std::optional<std::size_t> test_examples, unsigned seed) {
  const routing::TrainingSet set(examples, contender.training.routes, seed);
  const std::set<std::string> dropped =
      routes_left_out(set.routes, contender.routes.value_or(set.routes.size()), seed);
  Draw draw{{}, dropped, {}};
  Indices training = all_of(examples);
  if (tests.empty()) {
    // The folds keep near copies together, which would otherwise flatter every contender.
    Indices held_out;
    training.clear();
    for (const routing::TrainingSet::Row& row : set.rows) {
      if (row.origin == routing::Origin::kExample) (row.fold == 0 ? held_out : training).push_back(row.id);
    }
    draw.tested.push_back(sample(examples, held_out, test_examples, dropped, 0));
    if (draw.tested[0].empty()) fail("the routes have too few examples to hold any out; give a test set");
  }
  for (const TestSet& test : tests)
    draw.tested.push_back(sample(test.examples, all_of(test.examples), test_examples, dropped, 0));
  for (const std::size_t index : sample(examples, training, contender.examples, dropped, seed))
    draw.training.push_back(examples[index]);
  return draw;
}

}  // namespace turnout::analysis
