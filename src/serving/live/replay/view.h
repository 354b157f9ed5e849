#pragma once

#include "serving/live/replay/log_replayer.h"

namespace turnout::serving::live {

// All that follows from a router file and a log.
struct View {
  // `given` is the replay of that log's lessons and refits.
  View(ResolvedLog whole, std::string file_hash, ReplayResult given);
  // The view of a longer log, which must have gained no lesson or refit.
  View with(ChangeLog longer) const { return {resolved.updated_to(std::move(longer)), file, result}; }

  const ChangeLog& log() const { return resolved.log; }
  std::string version_at(std::int64_t entry) const { return Version{file, entry}.text(); }
  EntryState::Status status(std::size_t place) const;
  EntryState state(std::size_t place) const;
  std::size_t count_set_aside() const;

  ResolvedLog resolved;
  std::string file;
  ReplayResult result;
  // The place of the last switch, which is set aside, if the log asks for all routes to be off.
  std::optional<std::size_t> last_switch;
  std::shared_ptr<const Snapshot> snapshot;

 private:
  std::optional<Remark> remark_on(std::size_t place) const;
};

// The request as a store will give it back, which is what must be learned.
Request storable(Request request);

// These check a change against the view, and complete it. They throw as LiveRouter::submit() does.
StoredChange checked(StoredChange change, const View& view);
StoredChange undo_of_key(const std::string& key, std::int64_t since, std::int64_t until, const View& view);
// Throws if the last entry of `next` has no effect, or approves only entries that have none.
void refuse_if_set_aside(const View& next);

}  // namespace turnout::serving::live
