#include "serving/live/following.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/router/router_file.h"
#include "routing/router/state.h"
#include "serving/live/keeper.h"
#include "serving/live/packing.h"

namespace turnout::serving::live {
namespace {

using Kind = StoredChange::Kind;

// What the changes that count have to do with a route. Those that wait must not hold up a new file.
struct Concern {
  bool is_added = false;
  bool is_removed = false;
  bool is_off = false;
  bool has_details = false;
  std::vector<std::int64_t> texts{};  // if it was added
};

std::map<std::string, Concern> concerns_of(const Plan& plan) {
  std::map<std::string, Concern> concerns;
  for (const Step& step : plan.lessons.from(0)) {
    const StoredChange& change = step.record->entry.change;
    if (change.kind != Kind::kRoute && !change.route) continue;
    Concern& concern = concerns[change.route.value_or(change.details.name)];
    if (change.kind == Kind::kRemoveRoute) concern = {.is_removed = true};
    if (change.kind == Kind::kRoute) {
      if (!change.route_existed) concern = {.is_added = true};
      concern.has_details = concern.has_details || change.details != RouteDetails{change.details.name};
    }
    if (!concern.is_added) continue;
    if (change.request) concern.texts.push_back(routing::hash_of(*change.request));
    for (const Request& example : change.examples) concern.texts.push_back(routing::hash_of(example));
    if (!change.details.description.empty())
      concern.texts.push_back(routing::hash_of(change.details.description));
  }
  for (const auto& [route, place] : plan.switched_off) concerns[route].is_off = true;
  return concerns;
}

// Without the former file, all that tells is that a route which `learn` has renamed keeps its name as a text.
routing::Outline outline_by_names(const routing::Outline& after,
                                  const std::map<std::string, Concern>& concerns) {
  routing::Outline outline;
  for (const auto& [route, texts] : after) {
    const std::int64_t name = routing::hash_of(routing::spelled_out(route));
    if (std::ranges::count(texts, name) > 0 || concerns.contains(route)) outline[route];
  }
  for (const auto& [route, concern] : concerns) {
    if (!after.contains(route) && !concern.is_added)
      outline[route] = {routing::hash_of(routing::spelled_out(route))};
  }
  return outline;
}

// The routes that were once merged into others, and now have examples of those under their own names again.
std::set<std::string> parted_routes(const Plan& plan, const routing::Outline& before,
                                    const routing::Outline& after, routing::Succession& succession) {
  std::set<std::string> continued;
  for (const auto& [route, texts] : before) continued.insert(succession.name_now(route));
  std::set<std::string> parted;
  for (const auto& [route, merged] : plan.former_names()) {
    if (continued.contains(route) || !after.contains(route) || !before.contains(merged)) continue;
    const std::set<std::int64_t> texts(before.at(merged).begin(), before.at(merged).end());
    if (std::ranges::none_of(after.at(route), [&](std::int64_t text) { return texts.contains(text); }))
      continue;
    parted.insert(route);
    if (after.contains(merged)) succession.unclear.erase(merged);
  }
  return parted;
}

void heed(const Directions& directions, const routing::Outline& before, const routing::Outline& after,
          routing::Succession& succession, std::set<std::string>& heeded) {
  const auto settle = [&](const std::string& route) {
    return succession.renamed.erase(route) + succession.unclear.erase(route) + succession.split.erase(route) >
           0;
  };
  for (const std::string& route : directions.dropped_routes) {
    if (settle(route)) heeded.insert(route);
  }
  for (const auto& [route, name] : directions.moved_routes) {
    if (!before.contains(route) || !after.contains(name)) continue;  // it may be meant for another router
    settle(route);
    heeded.insert(route);
    if (name != route) succession.renamed[route] = name;
  }
}

void check_merges(const routing::Outline& before, const routing::Succession& succession,
                  std::map<std::string, Concern> concerns, const Directions& directions) {
  for (const auto& [route, name] : succession.renamed) {
    if (directions.moved_routes.contains(route)) continue;
    for (const auto& [other, texts] : before) {
      if (other == route || succession.name_now(other) != name) continue;
      const Concern& one = concerns[route];
      const Concern& two = concerns[other];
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

routing::Outline outline_of(const Router& router) {
  return routing::outline_of(Router::State::of(router).examples, router.info().routes);
}

std::optional<routing::Outline> accepted_outline(Store& store, const std::string& router,
                                                 const SharedStore::Head& head,
                                                 std::span<const Router> peers) try {
  std::optional<Safetensors> contents;
  if (!head.file.empty()) {
    const auto feed = [&](const ByteSink& sink) {
      return SharedStore::of(store)->stored_router(router, head.file, sink).has_value();
    };
    contents = receive(feed, router, peers);
    if (!contents) fail<StoreError>("another replica has replaced the router's file meanwhile; try again");
  } else if (const std::optional<Blob> blob = store.find_blob(router, kAcceptedFile)) {
    contents = read_contents(store, *blob, peers);
  }
  if (!contents) return std::nullopt;
  const routing::StoredRows rows = routing::stored_rows(*contents);
  return routing::outline_of(rows.examples, rows.info.routes);
} catch (const StoreError&) {
  throw;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<StoredChange> follow_routes(const std::optional<routing::Outline>& before,
                                          const routing::Outline& after, const Plan& plan,
                                          const std::string& router, const Directions& directions,
                                          bool is_shared, std::set<std::string>& heeded) {
  const bool is_vouched_for =
      std::ranges::any_of(directions.moved_logs, [&](const auto& pair) { return pair.second == router; });
  if (before && !is_vouched_for && (is_shared || !plan.log.empty()) &&
      !routing::Succession(*before, after).is_related) {
    fail<UnrelatedFile>(
        "it has little in common with the router that the store knows as '{0}'; give it another name, or "
        "start "
        "with --move-changes '{0}={0}' if it is that router, or with --drop-changes '{0}' to replace it",
        excerpt(router));
  }
  if (plan.log.empty()) return std::nullopt;

  const std::map<std::string, Concern> concerns = concerns_of(plan);
  routing::Outline former = before ? *before : outline_by_names(after, concerns);
  for (const auto& [route, concern] : concerns) {
    if (concern.is_added) former.emplace(route, concern.texts);
  }
  routing::Succession succession(former, after);
  for (const auto& [route, concern] : concerns) {
    if (!before && !after.contains(succession.name_now(route))) succession.unclear.insert(route);
  }
  heed(directions, former, after, succession, heeded);
  const std::set<std::string> parted = parted_routes(plan, former, after, succession);

  for (const auto& [route, concern] : concerns) {
    if (succession.unclear.contains(route) && !concern.is_removed && !concern.is_added) {
      fail<OrphanedChanges>(
          "the store has changes to the route '{0}', and it is not clear which route of this file that is; "
          "start with --move-route '{0}=NAME' to say so, or with --drop-route '{0}' if it is gone",
          excerpt(route));
    }
    const auto part = succession.split.find(route);
    if (concern.is_removed && part != succession.split.end()) {
      fail(
          "its new route '{1}' has examples of '{0}', which was removed here; undo that first, or start with "
          "--drop-route '{0}' to serve the new one",
          excerpt(route), excerpt(part->second));
    }
    if (concern.is_off && part != succession.split.end()) {
      fail(
          "its new route '{1}' has examples of '{0}', which is switched off; switch that on first, or start "
          "with --move-route '{0}={2}' to have the new one on",
          excerpt(route), excerpt(part->second), excerpt(succession.name_now(route)));
    }
  }
  check_merges(former, succession, concerns, directions);
  StoredChange renaming{Kind::kRename};
  renaming.renamed.assign(succession.renamed.begin(), succession.renamed.end());
  for (const std::string& route : parted) {
    if (!succession.renamed.contains(route)) renaming.renamed.emplace_back(route, route);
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
