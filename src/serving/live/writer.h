#pragma once

#include "base/fail.h"
#include "serving/live/follower.h"

namespace turnout::serving::live {

// Runs the work that commits anything but a switch, one transaction at a time among all replicas. What keeps
// replicas alike is the store's check that a commit comes at the true end of the log. Taking turns only keeps
// a slow change from losing every conflict. Thread-safe.
class Writer {
 public:
  using Work = std::function<void(Applier&)>;

  Writer(const Context& context, LogTail& tail, Synchronized<Applier>& applier, Follower& follower)
      : context_(context), tail_(tail), applier_(applier), follower_(follower) {}

  // Runs the work with the whole log in force, and again after each WriteConflict.
  void transaction(const Work& work) {
    run([this] { follower_.catch_up(); }, work);
  }
  // The same with the log only read, for work that replaces a file which this replica may be unable to load.
  void file_transaction(const Work& work) {
    run([this] { tail_.poll(); }, work);
  }

 private:
  void run(const std::function<void()>& refresh, const Work& work) {
    const std::scoped_lock lock(mutex_);
    if (context_.shared == nullptr) return applier_.with_lock(work);
    const std::shared_ptr<void> turn =
        context_.shared->lock("changing " + context_.options.name,
                              {.wait = std::chrono::seconds(5), .lease = std::chrono::seconds(20)});
    if (!turn) fail<StoreError>("another replica is busy changing the router; try again");
    retry_on_conflict([&] {
      refresh();
      applier_.with_lock(work);
    });
  }

  const Context& context_;
  LogTail& tail_;
  Synchronized<Applier>& applier_;
  Follower& follower_;
  std::mutex mutex_;  // so that a replica takes only one place in the store's queue for the turn
};

}  // namespace turnout::serving::live
