#include "cli/new_labels.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/console.h"
#include "data/tables/names.h"

namespace turnout::cli {
namespace {

constexpr std::size_t kLabelsListed = 20;

bool is_drawn(const Example& example) {
  return std::ranges::any_of(example.fields,
                             [](const auto& field) { return name_key(field.first) == "drawn"; });
}

struct NewLabel {
  const Example* first;
  std::size_t rows = 0;
};

// `routes` has the keys of those that are taken to be meant.
std::optional<std::string> what_was_meant(const std::string& label,
                                          const std::map<std::string, std::string>& routes) {
  if (looks_like_none(label)) return "oos";
  const std::string key = name_key(label);
  for (const auto& [other, route] : routes) {
    if (other == key || is_slip_of(key, other)) return route;
  }
  return std::nullopt;
}

}  // namespace

std::string name_key(std::string_view name) {
  std::string key = data::folded(name);
  std::erase_if(key, [](char c) { return is_ascii(c) && !is_ascii_alphanumeric(c); });
  return key;
}

// Short names, and numbers, often differ that little on purpose.
bool is_slip_of(std::string_view a, std::string_view b) {
  constexpr std::size_t kMinLetters = 5;
  if (std::max(a.size(), b.size()) < kMinLetters) return false;
  while (!a.empty() && !b.empty() && a.front() == b.front()) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  if (std::ranges::any_of(a, is_ascii_digit) || std::ranges::any_of(b, is_ascii_digit)) return false;
  return std::max(a.size(), b.size()) <= 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

bool looks_like_none(std::string_view label) {
  constexpr std::array<std::string_view, 13> kKeys{"",    "0",   "n",   "x",    "no",      "na",     "oo",
                                                   "ooo", "oss", "oos", "none", "noroute", "nothing"};
  return data::loosely_means_no_route(label) || std::ranges::count(kKeys, name_key(label)) > 0;
}

void check_new_labels(const Dataset& dataset, const std::vector<std::string>& known) {
  std::map<std::string, NewLabel> labels;
  for (const Example& example : dataset.examples) {
    if (example.route && is_drawn(example))
      ++labels.try_emplace(*example.route, NewLabel{&example}).first->second.rows;
  }
  if (labels.empty()) return;
  std::map<std::string, std::string> routes;
  const auto declare = [&](const std::string& route) {
    labels.erase(route);
    routes.emplace(name_key(route), route);
  };
  std::ranges::for_each(known, declare);
  for (const RouteDetails& route : dataset.routes) declare(route.name);
  for (const Example& example : dataset.examples) {
    if (example.route && !is_drawn(example)) declare(*example.route);
  }
  if (routes.empty())
    return write_message("the labels are all the data; give the routes' descriptions too, if you have them");

  // Of two spellings of a new route, the commoner is meant.
  std::vector<std::pair<std::string, NewLabel>> by_rows(labels.begin(), labels.end());
  std::ranges::stable_sort(by_rows, std::greater(), [](const auto& entry) { return entry.second.rows; });
  std::vector<std::string> slips;
  std::vector<std::string> added;
  for (const auto& [name, label] : by_rows) {
    if (const std::optional<std::string> meant = what_was_meant(name, routes)) {
      slips.push_back(fmt::format("'{}' for '{}' at {}:{}", excerpt(name), excerpt(*meant), label.first->file,
                                  label.first->line));
    } else {
      added.push_back(fmt::format("{} ({})", excerpt(name), counted(label.rows, "row")));
      routes.emplace(name_key(name), name);
    }
  }
  if (!slips.empty()) {
    fail(
        "some labels look like slips: {}; correct them, or if they are new routes, list them with the others",
        first_few(slips, kLabelsListed, std::identity()));
  }
  if (!added.empty())
    write_message(fmt::format("the labels make {}: {}", counted(added.size(), "new route"),
                              first_few(added, kLabelsListed, std::identity())));
}

}  // namespace turnout::cli
