#include "serving/live/open_routers.h"

#include <algorithm>

#include "base/date.h"
#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/router_file.h"
#include "serving/live/checkpointer.h"
#include "serving/live/route_renames.h"
#include "serving/store/encoding.h"
#include "serving/store/migration.h"
#include "serving/store/shared_store.h"

namespace turnout::serving {
namespace {

namespace fs = std::filesystem;

// A log that was let go stays in the store, under a name with this start.
constexpr std::string_view kDropped = "dropped/";

enum class Likeness { kUnrelated, kUnknown, kSame };

SharedStore::Head head_of(Store& store, const std::string& router) {
  SharedStore* const shared = SharedStore::of(store);
  return shared != nullptr ? shared->head(router) : SharedStore::Head();
}

struct FileTexts {
  std::string hash;
  routing::RouteTexts texts;
};

std::optional<FileTexts> texts_in(const fs::path& file) try {
  const routing::StoredRows rows = routing::stored_rows(read_safetensors(file));
  return FileTexts{rows.info.version, routing::route_texts_of(rows.examples, rows.info.routes)};
} catch (const Error&) {
  return std::nullopt;
}

// Whether the file holds the router that the store knows by that name.
Likeness likeness_of(Store& store, const std::string& router, const std::optional<FileTexts>& file) {
  if (!file) return Likeness::kUnknown;
  if (const auto accepted = live::accepted_texts(store, router, head_of(store, router), {}))
    return routing::RouteMapping(*accepted, file->texts).is_related ? Likeness::kSame : Likeness::kUnrelated;
  return live::was_last_served(store, router, file->hash) ? Likeness::kSame : Likeness::kUnknown;
}

// An erasure holds for all the routers of a store, also those that come later. So this appends to each of
// these routers' logs the erasures that only other logs have.
void inherit_erasures(Store& store, const std::set<std::string>& routers) {
  const std::vector<std::string> logs = store.routers();
  if (logs.size() == 1 && routers == std::set{logs[0]}) return;
  std::map<std::string, std::set<std::string>> holders;  // of each erasure, as it is encoded
  for (const std::string& router : logs) {
    for (const StoredChange& erasure : store.summary(router).erasures)
      holders[encode(erasure)].insert(router);
  }
  for (const auto& [erasure, have_it] : holders) {
    for (const std::string& router : routers) {
      if (!have_it.contains(router))
        store.append(router, {.time = record_time(), .change = decode_change(erasure)});
    }
  }
}

// The routers that have entries, or at least a file.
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
    dropped_.insert(router);
    const std::int64_t now = record_time();
    const std::string name =
        fmt::format("{}{}/{}.{:03}", kDropped, router, format_date(now / 1000, "%Y%m%dT%H%M%S"), now % 1000);
    store_.rename_router(router, name);
    names_ = store_.routers();
    say(fmt::format("the changes to '{0}' no longer count; --move-changes '{1}={0}' brings them back", router,
                    name));
  }

  void report_undropped(const std::set<std::string>& routers) const {
    for (const std::string& router : routers) {
      if (dropped_.contains(router)) continue;
      say(fmt::format("--drop-changes '{}' has no effect on this store: {}", router,
                      has_entries(router)
                          ? "the router of that name is served; to take its changes back, roll back"
                          : "it has no changes under that name"));
    }
  }

  void say(const std::string& line) const {
    if (log_) log_(printable(line));
  }

 private:
  Store& store_;
  const LiveRouter::Log& log_;
  std::vector<std::string> names_;
  std::set<std::string> dropped_;
};

// For each log that no router of its name is served for, the router that gets it.
std::map<std::string, std::string> new_owners_of(const std::vector<LiveOptions>& routers,
                                                 const StartOverrides& overrides, Store& store,
                                                 const Logs& logs) {
  const auto is_served = [&](const std::string& name) {
    return std::ranges::count(routers, name, &LiveOptions::name) > 0;
  };
  std::map<std::string, std::string> new_owners;
  const auto is_new_owner = [&](const std::string& name) {
    return std::ranges::any_of(new_owners, [&](const auto& pair) { return pair.second == name; });
  };
  for (const auto& [from, to] : overrides.moved_logs) {
    if (!is_served(to))
      fail<UsageError>("--move-changes: no router '{}' is served; name one that is", excerpt(to));
    if (from == to) continue;
    if (!logs.has_entries(from)) {  // they may have been moved at an earlier start
      logs.say(fmt::format("--move-changes '{0}={1}' has no effect: this store has no changes to '{0}'", from,
                           to));
      continue;
    }
    if (is_served(from))
      fail<UsageError>("--move-changes: '{}' is served too, and keeps its changes", excerpt(from));
    if (is_new_owner(to) || (store.summary(to).has_changes && !overrides.dropped_logs.contains(to))) {
      fail<UsageError>(
          "--move-changes: '{0}' has other changes, and two logs cannot be joined; add "
          "--drop-changes '{0}' to replace those",
          excerpt(to));
    }
    new_owners[from] = to;
  }

  const std::set<std::string> known = known_routers(store);
  std::vector<const LiveOptions*> newcomers;
  for (const LiveOptions& router : routers) {
    if (!known.contains(router.name) && !is_new_owner(router.name) &&
        head_of(store, router.name).file.empty())
      newcomers.push_back(&router);
  }
  for (const std::string& name : known) {
    if (is_served(name) || new_owners.contains(name) || overrides.dropped_logs.contains(name)) continue;
    std::vector<std::string> matches;
    bool may_match = false;
    for (const LiveOptions* router : newcomers) {
      const Likeness likeness = likeness_of(store, name, texts_in(router->file));
      if (likeness == Likeness::kSame) matches.push_back(router->name);
      may_match = may_match || likeness != Likeness::kUnrelated;
    }
    // Other replicas may be serving it, under that name.
    if (store.is_shared() && !may_match) {
      logs.say(fmt::format("the store has changes to '{}', which this replica does not serve", name));
    } else if (!store.is_shared() && matches.size() == 1 && !is_new_owner(matches[0])) {
      new_owners[name] = matches[0];
    } else if (store.summary(name).has_changes) {
      fail<live::OrphanedChanges>(
          "the store has changes to '{0}', and no router of that name is served; serve it too, or start with "
          "--move-changes '{0}={1}' to give them to that router, or with --drop-changes '{0}' to let them "
          "go{2}",
          excerpt(name), matches.empty() ? "ROUTER" : excerpt(matches[0]),
          store.is_shared() ? "; first stop the replicas that serve it" : "");
    }
  }
  return new_owners;
}

void reassign_logs(const std::vector<LiveOptions>& routers, const StartOverrides& overrides, Store& store,
                   Logs& logs) {
  for (const auto& [from, to] : new_owners_of(routers, overrides, store, logs)) {
    if (logs.has_entries(to)) logs.drop(to);
    logs.move(from, to);
  }
  for (const std::string& name : known_routers(store)) {
    const bool is_let_go =
        overrides.dropped_logs.contains(name) || (!store.is_shared() && !logs.has_entries(name));
    if (is_let_go && std::ranges::count(routers, name, &LiveOptions::name) == 0) logs.drop(name);
  }
}

// The default stores of other router files in its folder, of the same extension. Those files may be gone.
std::vector<fs::path> neighbouring_stores(const fs::path& file) {
  std::vector<fs::path> stores;
  std::error_code error;
  for (fs::directory_iterator entry(file.has_parent_path() ? file.parent_path() : ".", error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const fs::path former = file.parent_path() / entry->path().stem();
    if (entry->path().filename() == store_beside(former).filename() && former.extension() == file.extension())
      stores.push_back(store_beside(former));
  }
  std::ranges::sort(stores);
  return stores;
}

// A store that may be the file's.
struct CandidateStore {
  fs::path store;
  std::string router;
  Likeness likeness;
  bool is_named;  // by the overrides
  bool has_own_file = false;
};

// For a store whose own file is still there. It may be in use, so only the router files are compared.
std::optional<CandidateStore> store_of_copy(const fs::path& path, const fs::path& file,
                                            const std::optional<FileTexts>& ours,
                                            const StartOverrides& overrides) try {
  for (const std::string& name : changed_routers(path)) {
    if (overrides.moved_logs.contains(name)) return CandidateStore{path, name, Likeness::kSame, true};
    if (!ours || overrides.dropped_logs.contains(name) || name.starts_with(kDropped)) continue;
    std::optional<FileTexts> theirs = texts_in(file.parent_path() / (name + file.extension().string()));
    if (!theirs) theirs = texts_in(fs::path(path).replace_extension());
    if (theirs && routing::RouteMapping(theirs->texts, ours->texts).is_related)
      return CandidateStore{path, name, Likeness::kSame, false, true};
  }
  return std::nullopt;
} catch (const StoreError&) {
  return std::nullopt;
}

std::optional<CandidateStore> store_of_missing_file(const fs::path& path,
                                                    const std::optional<FileTexts>& ours,
                                                    const StartOverrides& overrides) {
  const std::unique_ptr<Store> store = open_sqlite_store(path);
  const bool has_entries = !store->routers().empty();
  std::optional<CandidateStore> best;
  for (const std::string& name : known_routers(*store)) {
    if (overrides.moved_logs.contains(name)) return CandidateStore{path, name, Likeness::kSame, true};
    if (overrides.dropped_logs.contains(name)) continue;
    const Likeness likeness = likeness_of(*store, name, ours);
    if (has_entries && likeness > (best ? best->likeness : Likeness::kUnrelated))
      best = {path, name, likeness, false};
  }
  return best;
}

}  // namespace

std::vector<std::unique_ptr<LiveRouter>> open_routers(std::vector<LiveOptions> routers,
                                                      const StartOverrides& overrides, Store& store,
                                                      const Runtime& runtime, const LiveRouter::Log& log) {
  Logs logs(store, log);
  reassign_logs(routers, overrides, store, logs);
  std::set<std::string> names;
  const std::set<std::string> known = known_routers(store);
  for (const LiveOptions& options : routers) {
    // A misspelt name must leave no log behind.
    std::error_code error;
    if (known.contains(options.name) || fs::exists(options.file, error)) names.insert(options.name);
  }
  inherit_erasures(store, names);
  std::vector<std::unique_ptr<LiveRouter>> opened;
  std::vector<Router> peers;
  for (LiveOptions& options : routers) {
    options.overrides = overrides;
    try {
      opened.push_back(std::make_unique<LiveRouter>(options, store, runtime, peers, log));
    } catch (const live::OrphanedChanges&) {
      // Only now, so that a direction which stays in a service's command line drops nothing else.
      if (!overrides.dropped_logs.contains(options.name)) throw;
      logs.drop(options.name);
      inherit_erasures(store, {options.name});
      opened.push_back(std::make_unique<LiveRouter>(options, store, runtime, peers, log));
    }
    peers.push_back(opened.back()->snapshot()->router);
  }
  logs.report_undropped(overrides.dropped_logs);
  return opened;
}

fs::path store_beside(const fs::path& file) {
  return file.string() + ".sqlite";
}

void adopt_renamed_store(const LiveOptions& router, const StartOverrides& overrides,
                         const LiveRouter::Log& log) {
  const fs::path& file = router.file;
  std::error_code error;
  if (fs::exists(fs::symlink_status(store_beside(file), error))) return;
  const std::vector<fs::path> stores = neighbouring_stores(file);
  if (stores.empty()) return;
  const std::optional<FileTexts> ours = texts_in(file);
  std::vector<CandidateStore> candidates;
  for (const fs::path& path : stores) {
    try {
      check_sqlite_store(path);
    } catch (const StoreError&) {
      continue;  // it is another program's
    }
    const bool has_own_file = fs::exists(fs::symlink_status(fs::path(path).replace_extension(), error));
    if (std::optional<CandidateStore> found = has_own_file ? store_of_copy(path, file, ours, overrides)
                                                           : store_of_missing_file(path, ours, overrides))
      candidates.push_back(*std::move(found));
  }
  if (candidates.empty()) return;
  auto chosen = std::ranges::find(candidates, true, &CandidateStore::is_named);
  if (chosen == candidates.end()) {
    chosen = std::ranges::min_element(candidates, {}, &CandidateStore::has_own_file);
    if (chosen->has_own_file) {
      fail(
          "{0}: has changes to '{1}', and {2} holds the same router, which a new store would serve without "
          "their corrections, switches and erasures; start with --store {0} to keep them, or with "
          "--drop-changes '{1}' to leave them there and start afresh",
          chosen->store.string(), excerpt(chosen->router), file.string());
    }
    if (std::ranges::count(candidates, false, &CandidateStore::has_own_file) > 1 ||
        chosen->likeness != Likeness::kSame) {
      fail(
          "{0}: has changes to '{1}', whose file is gone and may now be {2}; start with --move-changes "
          "'{1}={3}' if it is, or with --drop-changes '{1}' to leave them where they are",
          chosen->store.string(), excerpt(chosen->router), file.string(), excerpt(router.name));
    }
  }
  move_sqlite_store(chosen->store, store_beside(file));
  if (log)
    log(printable(
        fmt::format("the store {} is now {}", chosen->store.string(), store_beside(file).string())));
}

}  // namespace turnout::serving
