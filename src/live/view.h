#pragma once

#include <map>

#include "live/teacher.h"

namespace turnout::live {

// All that follows from a router file and a log.
struct View {
  // `given` is of the log's lessons and refits.
  View(ChangeLog whole, std::string file_hash, Outcome given);

  std::string version_at(std::int64_t entry) const { return Version{file, entry}.text(); }
  EntryState::Status status(std::size_t place) const;
  EntryState state(std::size_t place) const;
  std::size_t count_set_aside() const;

  ChangeLog log;
  Plan plan;
  std::string file;
  Outcome outcome;
  std::map<std::size_t, Remark> remarks;  // by place in the log
  bool is_all_off = false;                // the log asks for that, and so its last switch is set aside
  std::shared_ptr<const Snapshot> snapshot;
};

// These check a change against the view, and complete it. They throw as LiveRouter::submit() does.
StoredChange checked(StoredChange change, const View& view);
StoredChange undo_of_key(const std::string& key, std::int64_t since, std::int64_t until, const View& view);

}  // namespace turnout::live
