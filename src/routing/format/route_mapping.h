// Matches the routes of two routers by the examples that they share. That works however a file was made: by a
// lesson, by training elsewhere, or by an earlier release.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "routing/format/example_store.h"

namespace turnout::routing {

// Each route's texts, by hash_of().
using RouteTexts = std::map<std::string, std::vector<std::int64_t>>;

RouteTexts route_texts_of(const ExampleStore& examples, const std::vector<std::string>& routes);
RouteTexts route_texts_of(const Dataset& dataset);

// What has become of one router's routes in another. Unlisted routes keep their names, or are gone.
struct RouteMapping {
  RouteMapping(const RouteTexts& before, const RouteTexts& after);

  const std::string& name_now(const std::string& route) const;

  std::map<std::string, std::string> renamed;  // several that get one name are merged
  std::set<std::string> unclear;               // routes that may or may not have been renamed
  std::map<std::string, std::string> split;    // for each, a new route that has some of its texts
  bool is_related = false;                     // the two have most routes, or many texts, in common
};

}  // namespace turnout::routing
