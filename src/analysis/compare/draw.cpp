#include "analysis/compare/draw.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/random.h"
#include "routing/training/training_set.h"

namespace turnout::analysis {
namespace {

using Places = std::vector<std::size_t>;

Places all_of(std::span<const Example> examples) {
  Places places(examples.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

// At most `most` of each label, and none of the `dropped` routes.
Places sample(std::span<const Example> examples, Places places, std::optional<std::size_t> most,
              const std::set<std::string>& dropped, unsigned seed) {
  Random(seed).shuffle(places);
  std::map<std::optional<std::string>, std::size_t> taken;
  Places kept;
  for (const std::size_t place : places) {
    const std::optional<std::string>& route = examples[place].route;
    if (route && dropped.contains(*route)) continue;
    if (++taken[route] <= most.value_or(SIZE_MAX)) kept.push_back(place);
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
  Places training = all_of(examples);
  if (tests.empty()) {
    // The folds keep near copies together, which would otherwise flatter every contender.
    Places held_out;
    training.clear();
    for (const routing::TrainingSet::Row& row : set.rows) {
      if (row.origin == routing::Origin::kExample) (row.fold == 0 ? held_out : training).push_back(row.id);
    }
    draw.tested.push_back(sample(examples, held_out, test_examples, dropped, 0));
    if (draw.tested[0].empty()) fail("the routes have too few examples to hold any out; give a test set");
  }
  for (const TestSet& test : tests)
    draw.tested.push_back(sample(test.examples, all_of(test.examples), test_examples, dropped, 0));
  for (const std::size_t place : sample(examples, training, contender.examples, dropped, seed))
    draw.training.push_back(examples[place]);
  return draw;
}

}  // namespace turnout::analysis
