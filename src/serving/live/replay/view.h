#pragma once

#include "serving/live/replay/log_replayer.h"

namespace turnout::serving::live {

// All that follows from a router file and a log.
struct View {
  // `given` is of the plan's lessons and refits.
  View(ResolvedLog whole, std::string file_hash, ReplayResult given);
  // For a log that has gained no lesson or refit.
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

// What is learned must be what a store gives back.
Request storable(Request request);

// These check a change against the view, and complete it. They throw as LiveRouter::submit() does.
StoredChange checked(StoredChange change, const View& view);
StoredChange undo_of_key(const std::string& key, std::int64_t since, std::int64_t until, const View& view);

}  // namespace turnout::serving::live
