// The routers that a store keeps beside a log: the file that was last accepted, the refit in force, and a
// snapshot. PostgreSQL has places of its own for the first two, which change together with the log.
#pragma once

#include <mutex>

#include "serving/live/replay/view.h"

namespace turnout::serving::live {

inline constexpr const char* kAcceptedFile = "accepted file";

// The name in versions of the file in that blob.
std::string name_of_accepted(const Blob& blob);

// Thread-safe.
class Checkpointer {
 public:
  using Now = std::function<std::shared_ptr<const View>()>;

  // It keeps what `now` gives, unless that is null.
  Checkpointer(Store& store, std::string router, std::size_t snapshot_every, Now now)
      : store_(store), router_(std::move(router)), snapshot_every_(snapshot_every), now_(std::move(now)) {}

  // What is damaged or missing is not found, and so is made again.
  StoredStates stored_states(const RouterFile& file) const;

  // Waits for what it is storing, and keeps it from more while the result lives.
  std::unique_lock<std::mutex> pause() { return std::unique_lock(mutex_); }

  // These throw a StoreError.
  // Needs a pause, which lasts until the view is published. Makes its file the accepted one, together with
  // the log's last entry if `with_entry`.
  void put_file(const View& view, bool with_entry);
  // Drops what no longer follows from the log, and with it every erased text.
  void clean();
  // The same, and then stores what is missing.
  void update();

 private:
  void drop_outdated(const View& view);
  void put(const char* name, std::string note, const ReplayState& state);
  std::optional<ReplayState> load(const Blob& blob, const RouterFile& file) const;

  Store& store_;
  const std::string router_;
  const std::size_t snapshot_every_;
  const Now now_;
  std::mutex mutex_;
};

}  // namespace turnout::serving::live
