#include "serving/live/route_renames.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/route_details.h"
#include "routing/format/router_file.h"
#include "routing/router/view.h"
#include "serving/live/checkpointer.h"
#include "serving/live/replay/serialization.h"

namespace turnout::serving::live {
namespace {

// What the changes that count have to do with a route. Those that wait must not hold up a new file.
struct RouteChanges {
  bool is_added = false;
  bool is_removed = false;
  bool is_off = false;
  bool has_details = false;
  std::vector<std::int64_t> texts{};  // if it was added
};

std::map<std::string, RouteChanges> changes_by_route(const ResolvedLog& resolved) {
  std::map<std::string, RouteChanges> by_route;
  for (const AppliedEntry& step : resolved.lessons.from(0)) {
    const StoredChange& change = step.record->entry.change;
    if (change.kind != Kind::kRoute && !change.route) continue;
    RouteChanges& changes = by_route[change.route.value_or(change.details.name)];
    if (change.kind == Kind::kRemoveRoute) changes = {.is_removed = true};
    if (change.kind == Kind::kRoute) {
      if (!change.route_existed) changes = {.is_added = true};
      changes.has_details = changes.has_details || change.details != RouteDetails{change.details.name};
    }
    if (!changes.is_added) continue;
    if (change.request) changes.texts.push_back(routing::hash_of(*change.request));
    for (const Request& example : change.examples) changes.texts.push_back(routing::hash_of(example));
    if (!change.details.description.empty())
      changes.texts.push_back(routing::hash_of(change.details.description));
  }
  for (const auto& [route, place] : resolved.switched_off) by_route[route].is_off = true;
  return by_route;
}

// Without the former file, the only evidence is that a renamed route keeps its old name as a text.
routing::RouteTexts texts_by_names(const routing::RouteTexts& after,
                                   const std::map<std::string, RouteChanges>& by_route) {
  routing::RouteTexts route_texts;
  for (const auto& [route, texts] : after) {
    const std::int64_t name = routing::hash_of(routing::spelled_out(route));
    if (std::ranges::count(texts, name) > 0 || by_route.contains(route)) route_texts[route];
  }
  for (const auto& [route, changes] : by_route) {
    if (!after.contains(route) && !changes.is_added)
      route_texts[route] = {routing::hash_of(routing::spelled_out(route))};
  }
  return route_texts;
}

// The routes that were once merged into others, and now have examples of those under their own names again.
std::set<std::string> unmerged_routes(const ResolvedLog& resolved, const routing::RouteTexts& before,
                                      const routing::RouteTexts& after, routing::RouteMapping& mapping) {
  std::set<std::string> continued;
  for (const auto& [route, texts] : before) continued.insert(mapping.name_now(route));
  std::set<std::string> unmerged;
  for (const auto& [route, merged] : resolved.former_names()) {
    if (continued.contains(route) || !after.contains(route) || !before.contains(merged)) continue;
    const std::set<std::int64_t> texts(before.at(merged).begin(), before.at(merged).end());
    if (std::ranges::none_of(after.at(route), [&](std::int64_t text) { return texts.contains(text); }))
      continue;
    unmerged.insert(route);
    if (after.contains(merged)) mapping.unclear.erase(merged);
  }
  return unmerged;
}

void apply_overrides(const StartOverrides& overrides, const routing::RouteTexts& before,
                     const routing::RouteTexts& after, routing::RouteMapping& mapping,
                     std::set<std::string>& used_overrides) {
  const auto settle = [&](const std::string& route) {
    return mapping.renamed.erase(route) + mapping.unclear.erase(route) + mapping.split.erase(route) > 0;
  };
  for (const std::string& route : overrides.dropped_routes) {
    if (settle(route)) used_overrides.insert(route);
  }
  for (const auto& [route, name] : overrides.moved_routes) {
    if (!before.contains(route) || !after.contains(name)) continue;  // it may be meant for another router
    settle(route);
    used_overrides.insert(route);
    if (name != route) mapping.renamed[route] = name;
  }
}

void check_merges(const routing::RouteTexts& before, const routing::RouteMapping& mapping,
                  std::map<std::string, RouteChanges> by_route, const StartOverrides& overrides) {
  for (const auto& [route, name] : mapping.renamed) {
    if (overrides.moved_routes.contains(route)) continue;
    for (const auto& [other, texts] : before) {
      if (other == route || mapping.name_now(other) != name) continue;
      const RouteChanges& one = by_route[route];
      const RouteChanges& two = by_route[other];
      const char* why = nullptr;
      if (one.has_details) why = "the details of the first were changed here; undo that";
      if (one.is_removed || two.is_removed) why = "one of them was removed here; undo that";
      if (one.is_off != two.is_off) why = "only one of them is switched off; switch both alike";
      if (why == nullptr) continue;
      fail(
          "it merges the routes '{0}' and '{1}', and {2} first, or start with --move-route '{0}={3}' to "
          "apply the changes of both to the merged route",
          excerpt(route), excerpt(other), why, excerpt(name));
    }
  }
}

}  // namespace

routing::RouteTexts route_texts_of(const Router& router) {
  return routing::route_texts_of(routing::examples_of(router), router.info().routes);
}

std::optional<routing::RouteTexts> accepted_texts(Store& store, const std::string& router,
                                                  const SharedStore::Head& head,
                                                  std::span<const Router> peers) {
  return unless_damaged([&]() -> std::optional<routing::RouteTexts> {
    std::optional<Safetensors> contents;
    if (!head.file.empty()) {
      contents = assemble(feed_of(*SharedStore::of(store), router, head.file), router, peers);
      if (!contents) fail<StoreError>("another replica has replaced the router's file meanwhile; try again");
    } else if (const std::optional<Blob> blob = store.find_blob(router, kAcceptedFile)) {
      contents = read_contents(store, *blob, peers);
    }
    if (!contents) return std::nullopt;
    const routing::StoredRows rows = routing::stored_rows(*contents);
    return routing::route_texts_of(rows.examples, rows.info.routes);
  });
}

std::optional<StoredChange> renaming_entry(const std::optional<routing::RouteTexts>& before,
                                           const routing::RouteTexts& after, const ResolvedLog& resolved,
                                           const std::string& router, const StartOverrides& overrides,
                                           bool is_shared, std::set<std::string>& used_overrides) {
  const bool is_confirmed =
      std::ranges::any_of(overrides.moved_logs, [&](const auto& pair) { return pair.second == router; });
  if (before && !is_confirmed && (is_shared || !resolved.log.empty()) &&
      !routing::RouteMapping(*before, after).is_related) {
    fail<UnrelatedFile>(
        "it has little in common with the router that the store knows as '{0}'; give it another name, or "
        "start with --move-changes '{0}={0}' if it is that router, or with --drop-changes '{0}' to replace "
        "it",
        excerpt(router));
  }
  if (resolved.log.empty()) return std::nullopt;

  const std::map<std::string, RouteChanges> by_route = changes_by_route(resolved);
  routing::RouteTexts former = before ? *before : texts_by_names(after, by_route);
  for (const auto& [route, changes] : by_route) {
    if (changes.is_added) former.emplace(route, changes.texts);
  }
  routing::RouteMapping mapping(former, after);
  for (const auto& [route, changes] : by_route) {
    if (!before && !after.contains(mapping.name_now(route))) mapping.unclear.insert(route);
  }
  apply_overrides(overrides, former, after, mapping, used_overrides);
  const std::set<std::string> unmerged = unmerged_routes(resolved, former, after, mapping);

  for (const auto& [route, changes] : by_route) {
    if (mapping.unclear.contains(route) && !changes.is_removed && !changes.is_added) {
      fail<OrphanedChanges>(
          "the store has changes to the route '{0}', and it is not clear which route of this file that is; "
          "start with --move-route '{0}=NAME' to say so, or with --drop-route '{0}' if it is gone",
          excerpt(route));
    }
    const auto part = mapping.split.find(route);
    if (changes.is_removed && part != mapping.split.end()) {
      fail(
          "its new route '{1}' has examples of '{0}', which was removed here; undo that first, or start with "
          "--drop-route '{0}' to serve the new one",
          excerpt(route), excerpt(part->second));
    }
    if (changes.is_off && part != mapping.split.end()) {
      fail(
          "its new route '{1}' has examples of '{0}', which is switched off; switch that on first, or start "
          "with --move-route '{0}={2}' to have the new one on",
          excerpt(route), excerpt(part->second), excerpt(mapping.name_now(route)));
    }
  }
  check_merges(former, mapping, by_route, overrides);
  StoredChange renaming{Kind::kRename};
  renaming.renamed.assign(mapping.renamed.begin(), mapping.renamed.end());
  for (const std::string& route : unmerged) {
    if (!mapping.renamed.contains(route)) renaming.renamed.emplace_back(route, route);
  }
  if (renaming.renamed.empty()) return std::nullopt;
  return renaming;
}

bool was_last_served(Store& store, const std::string& router, const std::string& hash) {
  const std::vector<LoggedDecision> last =
      store.decisions({.router = router, .newest_first = true, .limit = 1});
  return !last.empty() && Version::parse(last[0].version).value_or(Version()).file == hash;
}

}  // namespace turnout::serving::live
