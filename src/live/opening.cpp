#include "live/opening.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "live/following.h"
#include "live/inheriting.h"
#include "live/keeper.h"
#include "router/router_file.h"
#include "store/migration.h"
#include "store/shared_store.h"

namespace turnout {
namespace {

namespace fs = std::filesystem;

// A log that was let go stays in the store, under a name with this start.
constexpr std::string_view kDropped = "dropped/";

enum class Kinship { kUnrelated, kUnknown, kSame };

SharedStore::Head head_of(Store& store, const std::string& router) {
  SharedStore* const shared = SharedStore::of(store);
  return shared != nullptr ? shared->tail(router, {}).head : SharedStore::Head();
}

Kinship kinship_of(Store& store, const std::string& router, const fs::path& file) {
  std::optional<StoredRows> rows;
  try {
    rows = stored_rows(read_safetensors(file));
  } catch (const Error&) {
    return Kinship::kUnknown;
  }
  if (const std::optional<Outline> accepted =
          live::accepted_outline(store, router, head_of(store, router), {})) {
    const bool is_related = Succession(*accepted, outline_of(rows->examples, rows->info.routes)).is_related;
    return is_related ? Kinship::kSame : Kinship::kUnrelated;
  }
  return live::was_last_served(store, router, rows->info.version) ? Kinship::kSame : Kinship::kUnknown;
}

// Those with entries, and those with nothing but a file, sorted.
std::set<std::string> known_routers(Store& store) {
  std::set<std::string> names;
  for (std::string& name : store.routers()) names.insert(std::move(name));
  for (const Blob& blob : store.blobs()) {
    if (blob.name == live::kAcceptedFile) names.insert(blob.router);
  }
  std::erase_if(names, [](const std::string& name) { return name.starts_with(kDropped); });
  return names;
}

class Logs {
 public:
  Logs(Store& store, const LiveRouter::Log& log) : store_(store), log_(log), names_(store.routers()) {}

  bool has_entries(const std::string& router) const { return std::ranges::count(names_, router) > 0; }

  void move(const std::string& from, const std::string& to) {
    store_.rename_router(from, to);
    if (has_entries(from)) say(fmt::format("the changes to '{}' now belong to '{}'", from, to));
    names_ = store_.routers();
  }

  // Nobody will erase from the routers that the store keeps for it, so those go.
  void drop(const std::string& router) {
    for (const Blob& blob : store_.blobs()) {
      if (blob.router == router && blob.kind != BlobKind::kPlain) store_.drop_blob(router, blob.name);
    }
    if (SharedStore* const shared = SharedStore::of(store_)) {
      if (!shared->commit(router, head_of(store_, router), {.file = StoredRouter(), .fit = StoredRouter()}))
        fail<StoreError>("a replica is still changing '{}'; stop it first", excerpt(router));
    }
    if (!has_entries(router)) return;
    const std::int64_t now = record_time();
    const std::string name =
        fmt::format("{}{}/{:%Y%m%dT%H%M%S}.{:03}", kDropped, router, fmt::gmtime(now / 1000), now % 1000);
    store_.rename_router(router, name);
    names_ = store_.routers();
    say(fmt::format("the changes to '{0}' no longer count; --move-changes '{1}={0}' brings them back", router,
                    name));
  }

  void say(const std::string& line) const {
    if (log_) log_(printable(line));
  }

 private:
  Store& store_;
  const LiveRouter::Log& log_;
  std::vector<std::string> names_;
};

// For each log that no router of its name is served for, the router that gets it.
std::map<std::string, std::string> heirs_of(const std::vector<LiveOptions>& routers,
                                            const Directions& directions, Store& store, const Logs& logs) {
  const auto is_served = [&](const std::string& name) {
    return std::ranges::count(routers, name, &LiveOptions::name) > 0;
  };
  std::map<std::string, std::string> heirs;
  const auto is_heir = [&](const std::string& name) {
    return std::ranges::any_of(heirs, [&](const auto& pair) { return pair.second == name; });
  };
  for (const auto& [from, to] : directions.moved_logs) {
    if (!is_served(to))
      fail<UsageError>("--move-changes: no router '{}' is served; name one that is", excerpt(to));
    if (from == to || !logs.has_entries(from)) continue;  // they may have been moved at an earlier start
    if (is_served(from))
      fail<UsageError>("--move-changes: '{}' is served too, and keeps its changes", excerpt(from));
    if (is_heir(to) || (live::has_changes(store, to) && !directions.dropped_logs.contains(to))) {
      fail<UsageError>(
          "--move-changes: '{0}' has other changes, and two logs cannot be joined; add "
          "--drop-changes '{0}' to replace those",
          excerpt(to));
    }
    heirs[from] = to;
  }

  const std::set<std::string> known = known_routers(store);
  std::vector<const LiveOptions*> newcomers;
  for (const LiveOptions& router : routers) {
    if (!known.contains(router.name) && !is_heir(router.name) && head_of(store, router.name).file.empty())
      newcomers.push_back(&router);
  }
  for (const std::string& name : known) {
    if (is_served(name) || heirs.contains(name) || directions.dropped_logs.contains(name)) continue;
    std::vector<std::string> kin;
    bool may_have_kin = false;
    for (const LiveOptions* router : newcomers) {
      const Kinship kinship = kinship_of(store, name, router->file);
      if (kinship == Kinship::kSame) kin.push_back(router->name);
      may_have_kin = may_have_kin || kinship != Kinship::kUnrelated;
    }
    // Other replicas may be serving it, under that name.
    if (store.is_shared() && !may_have_kin) {
      logs.say(fmt::format("the store has changes to '{}', which this replica does not serve", name));
    } else if (!store.is_shared() && kin.size() == 1 && !is_heir(kin[0])) {
      heirs[name] = kin[0];
    } else if (live::has_changes(store, name)) {
      fail<live::OrphanedChanges>(
          "the store has changes to '{0}', and no router of that name is served; serve it too, or start with "
          "--move-changes '{0}={1}' to give them to that router, or with --drop-changes '{0}' to let them "
          "go{2}",
          excerpt(name), kin.empty() ? "ROUTER" : excerpt(kin[0]),
          store.is_shared() ? "; first stop the replicas that serve it" : "");
    }
  }
  return heirs;
}

void settle_logs(const std::vector<LiveOptions>& routers, const Directions& directions, Store& store,
                 Logs& logs) {
  for (const auto& [from, to] : heirs_of(routers, directions, store, logs)) {
    if (logs.has_entries(to)) logs.drop(to);
    logs.move(from, to);
  }
  for (const std::string& name : known_routers(store)) {
    const bool is_let_go =
        directions.dropped_logs.contains(name) || (!store.is_shared() && !logs.has_entries(name));
    if (is_let_go && std::ranges::count(routers, name, &LiveOptions::name) == 0) logs.drop(name);
  }
}

// Those beside the file whose own router files, of the same extension, are gone.
std::vector<fs::path> stores_left_behind(const fs::path& file) {
  std::vector<fs::path> stores;
  std::error_code error;
  for (fs::directory_iterator entry(file.has_parent_path() ? file.parent_path() : ".", error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const fs::path former = file.parent_path() / entry->path().stem();
    std::error_code ignored;
    if (entry->path().filename() == store_beside(former).filename() &&
        former.extension() == file.extension() && !fs::exists(fs::symlink_status(former, ignored)))
      stores.push_back(store_beside(former));
  }
  std::ranges::sort(stores);
  return stores;
}

// A store that may be the file's.
struct LeftStore {
  fs::path store;
  std::string router;
  Kinship kinship;
  bool is_named;  // by the directions
};

std::optional<LeftStore> left_store_at(const fs::path& path, const fs::path& file,
                                       const Directions& directions) {
  try {
    check_sqlite_store(path);
  } catch (const StoreError&) {
    return std::nullopt;  // another program's
  }
  const std::unique_ptr<Store> store = open_sqlite_store(path);
  const std::vector<std::string> changed = store->routers();
  std::optional<LeftStore> best;
  for (const std::string& name : known_routers(*store)) {
    if (directions.moved_logs.contains(name)) return LeftStore{path, name, Kinship::kSame, true};
    if (directions.dropped_logs.contains(name)) continue;
    const Kinship kinship = kinship_of(*store, name, file);
    if (!changed.empty() && kinship > (best ? best->kinship : Kinship::kUnrelated))
      best = {path, name, kinship, false};
  }
  return best;
}

}  // namespace

std::vector<std::unique_ptr<LiveRouter>> open_routers(std::vector<LiveOptions> routers,
                                                      const Directions& directions, Store& store,
                                                      const Runtime& runtime, const LiveRouter::Log& log) {
  Logs logs(store, log);
  settle_logs(routers, directions, store, logs);
  std::set<std::string> names;
  for (const LiveOptions& options : routers) names.insert(options.name);
  live::inherit_erasures(store, names);
  std::vector<std::unique_ptr<LiveRouter>> opened;
  std::vector<Router> peers;
  for (LiveOptions& options : routers) {
    options.directions = directions;
    try {
      opened.push_back(std::make_unique<LiveRouter>(options, store, runtime, peers, log));
    } catch (const live::OrphanedChanges&) {
      // Only now, so that a direction which stays in a service's command line drops nothing else.
      if (!directions.dropped_logs.contains(options.name)) throw;
      logs.drop(options.name);
      live::inherit_erasures(store, {options.name});
      opened.push_back(std::make_unique<LiveRouter>(options, store, runtime, peers, log));
    }
    peers.push_back(opened.back()->now()->router);
  }
  return opened;
}

fs::path store_beside(const fs::path& file) {
  return file.string() + ".sqlite";
}

void bring_store_along(const LiveOptions& router, const Directions& directions, const LiveRouter::Log& log) {
  const fs::path& file = router.file;
  std::error_code error;
  if (fs::exists(fs::symlink_status(store_beside(file), error))) return;
  std::vector<LeftStore> candidates;
  for (const fs::path& path : stores_left_behind(file)) {
    if (std::optional<LeftStore> found = left_store_at(path, file, directions))
      candidates.push_back(*std::move(found));
  }
  if (candidates.empty()) return;
  auto chosen = std::ranges::find(candidates, true, &LeftStore::is_named);
  if (chosen == candidates.end()) {
    chosen = candidates.begin();
    if (candidates.size() > 1 || chosen->kinship != Kinship::kSame) {
      fail(
          "{0}: has changes to '{1}', whose file is gone and may now be {2}; start with --move-changes "
          "'{1}={3}' "
          "if it is, or with --drop-changes '{1}' to leave them where they are",
          chosen->store.string(), excerpt(chosen->router), file.string(), excerpt(router.name));
    }
  }
  move_sqlite_store(chosen->store, store_beside(file));
  if (log)
    log(printable(
        fmt::format("the store {} is now {}", chosen->store.string(), store_beside(file).string())));
}

}  // namespace turnout
