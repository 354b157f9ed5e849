#pragma once

#include <thread>

#include "serving/live/log_tail.h"

namespace turnout::serving::live {

inline constexpr const char* kAcceptedFile = "accepted file";

// The name that versions give to the file in that blob.
std::string name_of_accepted(const Blob& blob);

// Keeps three routers in the store's blobs, so that a start need not replay the whole log: the file that was
// last accepted, the refit in force, and a recent snapshot. A shared store has places of its own for the
// first two, which change together with the log. Thread-safe. The mutex is held while blobs are written.
class Checkpointer {
 public:
  Checkpointer(const Context& context, LogTail& tail) : context_(context), tail_(tail) {}

  // Starts to store what is published.
  void start();
  // Finds the stored refit and snapshot. A damaged one counts as missing, so the replay makes it again.
  StoredStates stored_states(const RouterFile& file) const;
  // Waits for what is being stored, and lets nothing more be stored while the result lives.
  std::unique_lock<std::mutex> pause() { return std::unique_lock(mutex_); }
  // Makes the view's file the accepted one, and commits the log's last entry with it if `with_entry`. It
  // needs a pause that lasts until the view is published.
  void put_file(const View& view, bool with_entry);
  // Drops what no longer follows from the log, and with it every erased text.
  void clean();

 private:
  std::shared_ptr<const View> view_to_store() const;
  void update_in_background();
  void update();
  void drop_outdated(const View& view);
  void put(const char* name, std::string note, const ReplayState& state);
  std::optional<ReplayState> load(const Blob& blob, const RouterFile& file) const;

  const Context& context_;
  LogTail& tail_;
  Store& store_ = context_.store;
  const std::string& router_ = context_.options.name;
  std::mutex mutex_;
  std::jthread thread_;
};

}  // namespace turnout::serving::live
