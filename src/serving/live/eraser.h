// Erasing a text from a store and from all its routers, whether they are served here or not.
#pragma once

#include <shared_mutex>
#include <thread>

#include "serving/live/live_router.h"

namespace turnout::serving {

// Takes the lock of that name, and keeps erasures out while a router is written to the store, since that may
// have their text. Returns null at once if either is taken.
std::shared_ptr<void> try_lock_for_upload(SharedStore& store, const std::string& name);

// On a shared store it also finishes, in the background, any replica's erasure that was cut short or not
// purged, and makes those again that the database has lost, as in a restore. Thread-safe.
class Eraser {
 public:
  // The routers outlive it.
  Eraser(Store& store, const std::vector<std::unique_ptr<LiveRouter>>& routers, LiveRouter::Log log);

  struct Found {
    Store::Erased stored;
    std::size_t in_files = 0;

    std::size_t sum() const { return stored.decisions + stored.entries + in_files; }
  };
  // What erase() would find now.
  Found count(const Erasure& erasure);
  // Call Store::purge() afterwards.
  Found erase(const Erasure& erasure);

  // Keeps erasures out, here and on other replicas. Whoever copies a stored text must not bring it back after
  // it has been erased.
  struct Pause {
    std::shared_lock<std::shared_mutex> here;
    std::shared_ptr<void> elsewhere;
  };
  Pause pause();

 private:
  std::shared_ptr<void> lock_among_replicas(const SharedStore::LockTerms& terms);
  std::vector<LiveRouter*> current_routers() const;
  std::set<std::string> other_routers(const std::vector<LiveRouter*>& current);
  Found apply(const Erasure& erasure);
  std::size_t erase_from_unserved(const std::string& router, const Erasure& erasure);
  void drop_snapshots(const std::string& router);

  // These are for a shared store alone.
  void finish_in_background(const std::stop_token& stop);
  std::vector<StoredErasure> read_unfinished();
  void read_erasures();  // needs `reading_`
  bool finish(const std::stop_token& stop);

  Store& store_;
  SharedStore* const shared_ = SharedStore::of(store_);
  const std::vector<std::unique_ptr<LiveRouter>>& routers_;
  const LiveRouter::Log log_;
  std::shared_mutex erasing_;

  std::mutex reading_;  // after `erasing_`; it guards the next three
  std::string ticket_;
  std::vector<StoredErasure> known_;
  std::map<const LiveRouter*, std::string> forgotten_;  // the last ticket that each stuck router was given

  std::jthread finisher_;
};

}  // namespace turnout::serving
