#include "analysis/eval/sample.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/hash.h"
#include "base/utf8.h"

namespace turnout::analysis {

std::vector<Example> stored_examples(const Router& router) {
  const routing::ExampleStore& store = routing::examples_of(router);
  std::vector<Example> examples;
  for (std::size_t row = 0; store.has_texts() && row < store.size(); ++row) {
    const routing::Origin origin = store.origin(row);
    const bool is_text = origin == routing::Origin::kExample || origin == routing::Origin::kDescription;
    if (is_text && store.route(row) != routing::kNoRoute)
      examples.push_back({store.request(row), router.info().routes[store.route(row)]});
  }
  return examples;
}

std::vector<Example> stored_rows(const Router& router) {
  const routing::ExampleStore& store = routing::examples_of(router);
  std::vector<Example> rows;
  for (std::size_t row = 0; row < store.size(); ++row) {
    if (store.origin(row) != routing::Origin::kExample) continue;
    rows.push_back({store.has_texts() ? store.request(row) : Request(), std::nullopt});
    if (store.route(row) != routing::kNoRoute) rows.back().route = router.info().routes[store.route(row)];
  }
  return rows;
}

bool has_text(const Request& request) {
  return !trim(routing::text_of(request)).empty();
}

std::string wording_of(const Request& request) {
  std::string wording;
  for (const Message& message : request.messages) {
    if (!wording.empty()) wording += '\n';
    for (const char c : ascii_lowercase(trim(message.content))) {
      const bool is_space = c == ' ' || (c >= '\t' && c <= '\r');
      if (!is_space || !wording.ends_with(' ')) wording += is_space ? ' ' : c;
    }
    const std::size_t last = wording.find_last_not_of(" .?!");
    if (last != std::string::npos && is_ascii_letter(wording[last])) wording.resize(last + 1);
  }
  return wording;
}

std::vector<Example> balanced_sample(std::span<const Example> examples, std::size_t size, unsigned seed) {
  std::map<std::string_view, std::vector<std::pair<std::uint64_t, const Example*>>> routes;
  for (const Example& example : examples) {
    const std::string_view text = routing::text_of(example.request);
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
    return std::pair<std::string_view, std::string_view>(*example.route, routing::text_of(example.request));
  });
  return sample;
}

}  // namespace turnout::analysis
