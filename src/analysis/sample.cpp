#include "analysis/sample.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/hash.h"
#include "examples/row.h"

namespace turnout {

std::vector<Example> stored_examples(const Router::State& state) {
  const ExampleStore& store = state.examples;
  std::vector<Example> examples;
  for (std::size_t row = 0; store.has_texts() && row < store.size(); ++row) {
    if (store.origin(row) == Origin::kName || store.route(row) == kNoRoute) continue;
    examples.push_back({store.request(row), state.info.routes[store.route(row)]});
  }
  return examples;
}

std::vector<Example> balanced_sample(std::span<const Example> examples, std::size_t size, unsigned seed) {
  std::map<std::string_view, std::vector<std::pair<std::uint64_t, const Example*>>> routes;
  for (const Example& example : examples) {
    const std::string_view text = text_of(example.request);
    if (example.route && !trim(text).empty())
      routes[*example.route].emplace_back(fast_hash(text, seed), &example);
  }
  // The first turn takes two from a route, so that there are pairs even if the routes outnumber the sample.
  std::vector<std::tuple<std::size_t, std::uint64_t, std::size_t, const Example*>> turns;
  for (auto& [route, members] : routes) {
    std::ranges::sort(members);
    for (std::size_t i = 0; i < std::min(members.size(), size); ++i) {
      turns.emplace_back(std::max<std::size_t>(i, 1), fast_hash(route, seed), i, members[i].second);
    }
  }
  std::ranges::sort(turns);
  turns.resize(std::min(turns.size(), size));

  std::vector<Example> sample;
  sample.reserve(turns.size());
  for (const auto& turn : turns) sample.push_back(*std::get<const Example*>(turn));
  std::ranges::sort(sample, {}, [](const Example& example) {
    return std::pair<std::string_view, std::string_view>(*example.route, text_of(example.request));
  });
  return sample;
}

}  // namespace turnout
