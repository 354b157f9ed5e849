#include "routing/format/route_mapping.h"

#include <algorithm>
#include <unordered_map>

#include "routing/format/route_details.h"

namespace turnout::routing {
namespace {

// Where the texts of one old route are in the new router.
struct Destinations {
  std::size_t found = 0;
  std::map<std::string, std::size_t> counts;  // by route
  std::string successor;                      // the route that has taken its place, if one has
};

std::map<std::string, Destinations> destinations_of(const RouteTexts& before, const RouteTexts& after) {
  std::unordered_map<std::int64_t, std::set<const std::string*>> routes_of;
  for (const auto& [route, texts] : after) {
    for (const std::int64_t text : texts) routes_of[text].insert(&route);
  }
  std::map<std::string, Destinations> all;
  for (const auto& [route, texts] : before) {
    Destinations& now = all[route];
    for (const std::int64_t text : texts) {
      const auto found = routes_of.find(text);
      if (found == routes_of.end()) continue;
      ++now.found;
      for (const std::string* other : found->second) ++now.counts[*other];
    }
    // A successor has three quarters of the texts that remain, and over half of those there were. If its name
    // is new, half of the smaller of the two routes is enough.
    for (const auto& [other, count] : now.counts) {
      const std::size_t least =
          before.contains(other) ? texts.size() + 1 : std::min(texts.size(), after.at(other).size());
      if (4 * count < 3 * now.found || 2 * count < least) continue;
      if (now.successor.empty() || other == route) now.successor = other;
    }
  }
  return all;
}

std::size_t count_texts(const RouteTexts& route_texts) {
  std::size_t count = 0;
  for (const auto& [route, texts] : route_texts) count += texts.size();
  return count;
}

}  // namespace

RouteTexts route_texts_of(const ExampleStore& examples, const std::vector<std::string>& routes) {
  RouteTexts route_texts;
  for (const std::string& route : routes) route_texts[route];
  const std::vector<std::int32_t> labels = examples.routes();
  const std::vector<std::int64_t> hashes = examples.hashes();
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (labels[row] >= 0) route_texts[routes[labels[row]]].push_back(hashes[row]);
  }
  return route_texts;
}

RouteTexts route_texts_of(const Dataset& dataset) {
  RouteTexts route_texts;
  for (const Example& example : dataset.examples) {
    if (example.route) route_texts[*example.route].push_back(hash_of(example.request));
  }
  for (const RouteDetails& route : dataset.routes) {
    std::vector<std::int64_t>& texts = route_texts[route.name];
    if (!route.description.empty()) texts.push_back(hash_of(route.description));
  }
  for (auto& [route, texts] : route_texts) {
    if (texts.empty()) texts.push_back(hash_of(spelled_out(route)));
  }
  return route_texts;
}

RouteMapping::RouteMapping(const RouteTexts& before, const RouteTexts& after) {
  const std::map<std::string, Destinations> all = destinations_of(before, after);
  const auto has_left_its_name = [&](const std::string& route) {
    const auto found = all.find(route);
    return found == all.end() || (!found->second.successor.empty() && !found->second.counts.contains(route));
  };
  std::set<std::string> continued;
  std::size_t texts_kept = 0;
  for (const auto& [route, now] : all) {
    texts_kept += now.found;
    if (!now.successor.empty() && now.successor != route) {
      // A name that is still in use follows its texts only where names were plainly passed on, as in a swap.
      if (!after.contains(route) || (has_left_its_name(route) && has_left_its_name(now.successor))) {
        renamed[route] = now.successor;
      } else {
        unclear.insert(route);
      }
    }
    if (after.contains(name_now(route))) continued.insert(name_now(route));
  }
  for (const auto& [route, now] : all) {
    const bool may_live_on = continued.size() < after.size() || 2 * now.found >= before.at(route).size();
    if (!after.contains(name_now(route)) && may_live_on) unclear.insert(route);
    for (const auto& [other, count] : now.counts) {
      if (!continued.contains(other)) split.emplace(route, other);
    }
  }
  is_related = 2 * continued.size() > std::min(before.size(), after.size()) ||
               (texts_kept > 0 && 4 * texts_kept >= std::min(count_texts(before), count_texts(after)));
}

const std::string& RouteMapping::name_now(const std::string& route) const {
  const auto found = renamed.find(route);
  return found == renamed.end() ? route : found->second;
}

}  // namespace turnout::routing
