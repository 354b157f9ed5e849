#pragma once

#include <array>

#include "serving/live/context.h"
#include "serving/live/replay/view.h"
#include "serving/live/synchronized.h"

namespace turnout::serving::live {

// Another replica committed first, so whatever was being worked out starts again.
struct WriteConflict : StoreError {
  WriteConflict() : StoreError("other replicas kept changing the router meanwhile; try again") {}
};

void retry_on_conflict(const std::function<void()>& work);

// The end of the log. It commits entries to the store, and publishes the view that follows from them. On a
// shared store it also reads other replicas' entries, and is then "behind" until the Applier has replayed
// those. Switches need no replay, so they are committed here alone, and take effect even while it is behind.
//
// Thread-safe. The mutex is held during calls to the store, but never while a model runs. What is published
// has locks of its own, so that routing never waits for the store.
class LogTail {
 public:
  explicit LogTail(const Context& context) : context_(context) {}

  struct Published {
    std::shared_ptr<const View> view;
    // The view's own, unless it is behind or holds a switch-off: then a copy with the latest switches.
    std::shared_ptr<const Snapshot> snapshot;
  };
  Published published() const { return published_.get(); }
  std::shared_ptr<const View> view() const { return published().view; }
  std::shared_ptr<const Snapshot> snapshot() const {
    return published_.with_lock([](const Published& now) { return now.snapshot; });
  }

  // Why it stays behind. Each cause is logged once, and reported as a refused reload until it is cleared.
  enum class Fault { kReading, kApplying };
  void report_fault(Fault fault, std::string_view reason);
  void clear_fault(Fault fault);
  std::optional<Attempt> fault() const;

  // What a shared store had when it was last read, and how much of that is in force.
  struct Known {
    SharedStore::Head head{};
    ChangeLog log{};
    std::string applied_file{};  // the store's key for the view's file; empty if it has not accepted that
    bool is_behind = false;
  };
  std::pair<Known, std::shared_ptr<const View>> known_and_view() const;
  Known known() const { return known_and_view().first; }
  SharedStore::Head head() const;
  // The whole log, with any entries that are not in force yet.
  ResolvedLog resolved() const;

  // Reads what is new in a shared store, and returns whether it is behind.
  bool poll();
  EntryState switch_route(const StoredChange& change, const Author& author);
  // Commits the switch-offs that were held while a shared store could not take them.
  void commit_held_switches();

  // Only the Applier calls the rest, so nothing but switches can have joined the log since it replayed.
  // `result` is that of the log with the entry. `fit` replaces a shared store's refit.
  EntryState commit(const Entry& entry, const ReplayResult& result, const std::optional<StoredRouter>& fit);
  // For a local store that has rewritten its entries, which `log` has as they are now.
  void commit_erasure(ChangeLog log, const Entry& entry, const ReplayResult& result);
  // Gives a shared store a new file, which `name` stands for in versions, if it is still at `expected`.
  void commit_file(const SharedStore::Commit& commit, const SharedStore::Head& expected,
                   const std::string& name, ReplayResult result);
  // Gives a local store a new file. `store_file` stores it and returns its view, with switches kept out.
  void replace_local_file(const std::function<std::shared_ptr<const View>(const ResolvedLog&)>& store_file);
  // Publishes a view of what the store has already. `file_key` is the store's key for its file.
  void publish(const std::string& file_key, std::shared_ptr<const View> next);
  // Publishes `next`, or the present one if that is null, and drops the texts from the entries that it knows.
  void forget(std::span<const StoredErasure> erasures, std::shared_ptr<const View> next, bool is_new_file);

  Notifier view_changed;  // for the Checkpointer
  Notifier fell_behind;   // for the Follower

 private:
  // These need the mutex.
  EntryState commit_on(const ResolvedLog& before, const Entry& entry, const ReplayResult& result,
                       const std::optional<StoredRouter>& fit = {});
  void show(std::shared_ptr<const View> applied);
  void read_store();
  void append(const SharedStore::Commit& commit);
  EntryState switch_everywhere(const StoredChange& change, const Author& author);
  void commit_held();
  View with_held() const;

  const Context& context_;
  mutable std::mutex mutex_;  // guards the next three
  Known known_;
  std::shared_ptr<const View> with_switches_;  // the published view, and the switches that come after it
  std::vector<Entry> held_;                    // switch-offs that the store has yet to take
  Synchronized<Published> published_;
  Synchronized<std::array<std::optional<Attempt>, 2>> faults_;
};

}  // namespace turnout::serving::live
