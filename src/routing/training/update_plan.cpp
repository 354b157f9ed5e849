#include "routing/training/update_plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/route_details.h"
#include "routing/training/vocabulary_checks.h"

namespace turnout::routing {
namespace {

void refuse_unless_it_keeps_rows(const Router::State& state, std::string_view change) {
  if (state.keeps_rows()) return;
  fail<UsageError>(
      "a router of the method {} cannot {} in place; export its examples, change them, and train it again",
      excerpt(state.info.method), change);
}

// Each present route's new name, or none if it goes.
std::vector<std::optional<std::string>> new_names(const RouterInfo& info, const Lesson& lesson) {
  const std::vector<std::string>& present = info.routes;
  std::vector<std::optional<std::string>> names(present.begin(), present.end());
  const auto name_of = [&](const std::string& route, std::string_view verb) -> auto& {
    const auto found = std::ranges::lower_bound(present, route);
    if (found == present.end() || *found != route)
      fail<UsageError>("cannot {} '{}': the router has no such route; check its spelling", verb,
                       excerpt(route));
    return names[found - present.begin()];
  };
  for (const std::string& route : lesson.remove_routes) name_of(route, "remove").reset();
  for (const auto& [route, new_name] : lesson.rename_routes) {
    check_route_name(new_name, {route, route});
    const bool is_parent =
        !route.empty() && std::ranges::count(info.details, route, &RouteDetails::parent) > 0;
    if (is_parent && !std::ranges::binary_search(present, route)) continue;
    std::optional<std::string>& name = name_of(route, "rename");
    if (name != route)
      fail<UsageError>("cannot rename '{}': it is also removed, or renamed twice; keep one change",
                       excerpt(route));
    name = new_name;
  }
  return names;
}

}  // namespace

UpdatePlan::UpdatePlan(const Router::State& state, const Lesson& lesson) {
  plan_routes(state.info, lesson);
  const auto staying =
      std::ranges::count_if(update.new_route, [](std::size_t route) { return route != kNoRoute; });
  if (staying > std::ssize(routes) - std::ranges::count(update.old_route, kNoRoute))
    refuse_unless_it_keeps_rows(state, "merge routes");
  if (!lesson.remove_examples.empty() || !lesson.remove_ids.empty())
    refuse_unless_it_keeps_rows(state, "remove an example");
  update.first_row = state.examples.size();
  plan_removals(state.examples, lesson);
  plan_rows(state, lesson);
}

std::size_t UpdatePlan::place_of_route(const std::string& name) const {
  return std::ranges::lower_bound(routes, name) - routes.begin();
}

void UpdatePlan::plan_routes(const RouterInfo& info, const Lesson& lesson) {
  const std::vector<std::optional<std::string>> names = new_names(info, lesson);
  for (const std::optional<std::string>& name : names) {
    if (name) routes.push_back(*name);
  }
  for (const Example& example : lesson.examples) {
    if (example.route) check_route_name(routes.emplace_back(*example.route), example);
  }
  for (const RouteDetails& route : lesson.routes) {
    if (makes_a_route(route, true))
      check_route_name(routes.emplace_back(route.name), {route.description, route.name});
  }
  std::ranges::sort(routes);
  routes.erase(std::unique(routes.begin(), routes.end()), routes.end());
  if (routes.size() < 2)
    fail<UsageError>("a router needs two routes or more, and this would leave {}; remove fewer",
                     routes.size());

  update.new_route.assign(names.size(), kNoRoute);
  update.old_route.assign(routes.size(), kNoRoute);
  details.resize(routes.size());
  for (std::size_t before = 0; before < names.size(); ++before) {
    if (!names[before]) continue;
    const std::size_t route = update.new_route[before] = place_of_route(*names[before]);
    // In a merge, the route that keeps its name keeps its details, and the highest min_confidence holds.
    RouteDetails other = info.details[before];
    if (update.old_route[route] == kNoRoute || names[before] == info.routes[before]) {
      update.old_route[route] = before;
      std::swap(details[route], other);
    }
    if (other.min_confidence > details[route].min_confidence)
      learn_details({.name = other.name, .min_confidence = other.min_confidence}, details[route]);
  }
  for (std::size_t route = 0; route < routes.size(); ++route) {
    details[route].name = routes[route];
    const auto renamed = std::ranges::find(lesson.rename_routes, details[route].parent,
                                           [](const auto& pair) { return pair.first; });
    if (renamed != lesson.rename_routes.end()) details[route].parent = renamed->second;
  }
  for (const RouteDetails& given : lesson.routes) {
    check_details(given, routes);
    learn_details(given, details[place_of_route(given.name)]);
  }
}

void UpdatePlan::plan_removals(const ExampleStore& store, const Lesson& lesson) {
  std::vector<bool> is_described(routes.size());
  for (const RouteDetails& given : lesson.routes) {
    if (!given.description.empty()) is_described[place_of_route(given.name)] = true;
  }
  if (lesson.remove_examples.empty() && lesson.remove_ids.empty() && lesson.remove_routes.empty() &&
      lesson.routes.empty())
    return;
  std::map<std::int64_t, bool> has_hash;
  std::map<std::int64_t, bool> has_id;
  for (const Request& request : lesson.remove_examples) has_hash[hash_of(request)] = false;
  for (const std::int64_t id : lesson.remove_ids) has_id[id] = false;
  const auto note = [](std::map<std::int64_t, bool>& wanted, std::int64_t key) {
    const auto found = wanted.find(key);
    return found != wanted.end() && (found->second = true);
  };

  const std::vector<std::int32_t> labels = store.routes();
  const std::vector<Origin> origins = store.origins();
  const std::vector<std::int64_t> hashes = store.hashes();
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (origins[row] == Origin::kRemoved) continue;
    const bool by_text = origins[row] != Origin::kName && note(has_hash, hashes[row]);
    const bool by_id =
        !has_id.empty() && origins[row] == Origin::kExample && note(has_id, store.identity(row).id);
    const std::size_t route = labels[row] < 0 ? kNoRoute : update.new_route[labels[row]];
    const bool is_outdated =
        labels[row] >= 0 &&
        (route == kNoRoute || (origins[row] == Origin::kDescription && is_described[route]));
    if (by_text || by_id || is_outdated) update.removed.push_back(row);
  }
  for (const Request& request : lesson.remove_examples) {
    if (!has_hash[hash_of(request)])
      fail<UsageError>("cannot remove '{}': the router has no such example; its export lists them",
                       excerpt(text_of(request)));
  }
  for (const auto& [id, found] : has_id) {
    if (!found)
      fail<UsageError>("cannot remove example {}: the router has no such id; its export lists them", id);
  }
}

void UpdatePlan::plan_rows(const Router::State& state, const Lesson& lesson) {
  for (const Example& example : lesson.examples) {
    if (!example.route && !state.keeps_rows()) {
      fail("{}: has no route, and for the method {} such rows count only in training; train the router again",
           place_of(example), excerpt(state.info.method));
    }
    rows.push_back({&example, example.route ? place_of_route(*example.route) : kNoRoute, Origin::kExample});
  }
  for (const RouteDetails& route : lesson.routes) {
    if (!route.description.empty())
      add_text(route.description, place_of_route(route.name), Origin::kDescription);
  }
  std::vector<bool> has_rows(routes.size() + 1);
  for (const Row& row : rows) has_rows[std::min(row.route, routes.size())] = true;
  for (std::size_t route = 0; route < routes.size(); ++route) {
    if (update.old_route[route] != kNoRoute) continue;
    if (!has_rows[route]) {
      add_text(spelled_out(routes[route]), route, Origin::kName);
    } else if (state.keeps_rows()) {
      const Lexicon none;
      const Lexicon& lexicon = state.recipe.spelling ? *state.recipe.spelling : none;
      if (auto words = name_as_words(routes[route], state.classifier.loaded->model.tokenizer, lexicon))
        add_text(*std::move(words), route, Origin::kName);
    }
  }
}

void UpdatePlan::add_text(std::string text, std::size_t route, Origin origin) {
  added_.push_back({std::move(text), routes[route]});
  rows.push_back({&added_.back(), route, origin});
}

void UpdatePlan::deduplicate(const Router::State& state, const std::vector<bool>& is_right) {
  // Of a text that a lesson gives twice, the last counts.
  std::unordered_map<std::int64_t, std::size_t> by_hash;
  std::vector<bool> stays(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    stays[i] = rows[i].origin != Origin::kExample;
    if (stays[i]) continue;
    by_hash[hash_of(rows[i].example->request)] = i;
    rows[i].correction =
        !is_right[i] && (rows[i].route == kNoRoute || update.old_route[rows[i].route] != kNoRoute);
  }
  std::vector<std::int64_t> hashes;
  hashes.reserve(by_hash.size());
  for (const auto& [hash, i] : by_hash) {
    stays[i] = true;
    hashes.push_back(hash);
  }

  const std::vector<std::size_t> asked = update.removed;
  for (const std::size_t row : state.examples.rows_hashed(std::move(hashes))) {
    if (state.examples.origin(row) != Origin::kExample || std::ranges::binary_search(asked, row)) continue;
    const auto same = by_hash.find(state.examples.hash(row));
    const std::size_t before = state.examples.route(row);
    const bool agrees = rows[same->second].route == (before == kNoRoute ? before : update.new_route[before]);
    if (agrees && is_right[same->second]) {
      known += stays[same->second] ? 1 : 0;
      stays[same->second] = false;
    } else {
      relabelled += agrees ? 0 : 1;
      rows[same->second].correction = rows[same->second].correction || !agrees;
      update.removed.push_back(row);
    }
  }
  std::ranges::sort(update.removed);
  std::vector<Row> kept;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (stays[i]) kept.push_back(rows[i]);
  }
  rows = std::move(kept);
  if (!update.removed.empty()) check_no_route_is_emptied(state.examples);
}

void UpdatePlan::check_no_route_is_emptied(const ExampleStore& store) const {
  std::vector<std::int32_t> labels = store.routes();
  for (const std::size_t row : update.removed) labels[row] = -1;
  std::vector<bool> has_rows(routes.size() + 1);
  for (const std::int32_t label : labels) {
    if (label >= 0) has_rows[update.new_route[label]] = true;
  }
  for (const Row& row : rows) has_rows[std::min(row.route, routes.size())] = true;
  for (std::size_t route = 0; route < routes.size(); ++route) {
    if (!has_rows[route])
      fail<UsageError>("this would leave '{}' with no example; give it another, or remove the route",
                       excerpt(routes[route]));
  }
}

}  // namespace turnout::routing
