#include "router/training_set.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/fail.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "features/recipe.h"
#include "heads/fitter.h"

namespace turnout {
namespace {

std::vector<std::string> route_names(std::span<const Example> examples) {
  std::set<std::string> names;
  for (const Example& example : examples) {
    if (!example.route || !names.insert(*example.route).second) continue;
    if (example.route->empty() || !is_valid_utf8(*example.route)) {
      fail("{}: the route's name is {}; give it a name", place_of(example),
           example.route->empty() ? "empty" : "not UTF-8");
    }
  }
  if (names.size() < 2) {
    const std::string file = examples.empty() || examples[0].file.empty() ? "" : examples[0].file + ": ";
    fail("{}a router needs two routes or more, and the examples have {}; add examples with another label",
         file, names.empty() ? "none" : fmt::format("only '{}'", excerpt(*names.begin())));
  }
  return {names.begin(), names.end()};
}

// Deals each route's texts to the folds in turn. Copies of a text, which lie together, share a fold.
void assign_folds(TrainingSet& set) {
  struct Dealer {
    std::size_t texts = 0;
    std::string_view last;
  };
  std::vector<Dealer> dealers(set.routes.size());
  for (TrainingSet::Row& row : set.rows) {
    Dealer& dealer = dealers[row.route];
    const std::string_view text = text_of(row.example->request);
    if (dealer.texts == 0 || text != dealer.last) ++dealer.texts;
    dealer.last = text;
    row.fold = static_cast<int>((row.route + dealer.texts) % kFolds);
  }
  for (TrainingSet::Row& row : set.rows) {
    if (dealers[row.route].texts < 2) row.fold = kNeverHeldOut;
  }
}

}  // namespace

TrainingSet arrange_examples(std::span<const Example> examples) {
  TrainingSet set;
  set.routes = route_names(examples);

  std::vector<std::pair<std::uint64_t, const Example*>> order;
  order.reserve(examples.size());
  for (const Example& example : examples) order.emplace_back(fast_hash(text_of(example.request)), &example);
  std::sort(order.begin(), order.end(), [](const auto& a, const auto& b) {
    return std::tie(a.first, a.second->route) < std::tie(b.first, b.second->route);
  });
  for (const auto& [hash, example] : order) {
    if (!example->route) {
      set.negatives.push_back(example);
      continue;
    }
    const auto route = std::lower_bound(set.routes.begin(), set.routes.end(), *example->route);
    set.rows.push_back({example, static_cast<std::size_t>(route - set.routes.begin()), kNeverHeldOut});
  }
  assign_folds(set);
  return set;
}

std::string place_of(const Example& example) {
  if (example.file.empty()) return fmt::format("the example '{}'", excerpt(text_of(example.request)));
  return fmt::format("{}:{}", example.file, example.line);
}

}  // namespace turnout
