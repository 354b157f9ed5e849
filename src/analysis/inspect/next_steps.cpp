#include "analysis/inspect/next_steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/phrases.h"
#include "base/utf8.h"

namespace turnout::analysis {
namespace {

constexpr std::size_t kNamed = 5;

std::string thin_step(std::span<const ThinRoute> thin) {
  std::string names;
  for (const ThinRoute& route : thin.first(std::min(thin.size(), kNamed))) {
    names += fmt::format("{}{} to '{}'", names.empty() ? "" : ", ", route.wanted - route.examples,
                         excerpt(route.route));
  }
  if (thin.size() > kNamed) names += ", and some to " + counted(thin.size() - kNamed, "other route");
  return fmt::format("Add examples, worded as users would, until every route has {}: {}.", thin[0].wanted,
                     names);
}

// Two routes that mean the same are confused half of the time, but so may "on" and "off" be.
bool may_be_one_route(const Overlap& overlap) {
  return 3 * overlap.confused >= overlap.examples;
}

std::string pairs_of(std::span<const Overlap> overlaps) {
  std::string names;
  for (const Overlap& overlap : overlaps.first(std::min(overlaps.size(), kNamed))) {
    names += fmt::format("{}'{}' and '{}'", names.empty() ? "" : "; ", excerpt(overlap.first),
                         excerpt(overlap.second));
  }
  return overlaps.size() > kNamed ? fmt::format("{}; and {} more", names, overlaps.size() - kNamed) : names;
}

}  // namespace

std::vector<std::string> next_steps(const Advice& advice) {
  std::vector<std::string> steps;
  if (!advice.conflicts.empty()) {
    steps.push_back(fmt::format("Keep one label for each text that has several: there {} {}.",
                                advice.conflicts.size() == 1 ? "is" : "are", advice.conflicts.size()));
  }
  if (!advice.mislabels.empty()) {
    steps.push_back(fmt::format("Read the {}, and correct or remove what is wrong.",
                                counted(advice.mislabels.size(), "likely mislabel")));
  }
  if (!advice.thin_routes.empty()) steps.push_back(thin_step(advice.thin_routes));
  if (advice.overlaps.empty()) return steps;
  std::vector<Overlap> alike;
  std::ranges::copy_if(advice.overlaps, std::back_inserter(alike), may_be_one_route);
  if (!alike.empty()) {
    steps.push_back(fmt::format("These can hardly be told apart, so merge them if they mean the same: {}.",
                                pairs_of(alike)));
  }
  steps.push_back(
      fmt::format("Add pairs of examples that differ only in what separates {}.", pairs_of(advice.overlaps)));
  return steps;
}

}  // namespace turnout::analysis
