#pragma once

#include "serving/live/checkpointer.h"
#include "serving/live/log_tail.h"

namespace turnout::serving::live {

// This replica cannot load what another has stored, which is no fault of the caller's.
struct Unloadable : StoreError {
  using StoreError::StoreError;
};

// A router file that is in use, or may come into use.
struct FileVersion {
  // Errors call the contents `shown`. The model of one of `peers` is shared if it can be.
  static FileVersion load(const Context& context, Safetensors contents, const std::string& shown,
                          const Runtime& runtime, std::span<const Router> peers);
  // The operator's file.
  static FileVersion read(const Context& context, const Runtime& runtime, std::span<const Router> peers);
  // A shared store's file. Throws a WriteConflict if that has been replaced since `head`.
  static FileVersion fetch(const Context& context, const SharedStore::Head& head, const Runtime& runtime,
                           std::span<const Router> peers);

  // Replaces the file by a copy without these rows, as a shared store must keep it.
  void remove_rows(const std::vector<std::size_t>& rows);

  std::string name;  // in versions: the hash that it had before anything was erased from it
  LogReplayer replayer;
};

// The log of a store that is not shared.
ChangeLog read_log(const Context& context);

// Replays changes on the router file in use, and gives the results to the LogTail to commit and publish.
//
// Not thread-safe. It is kept in a Synchronized, whose lock is held while the model runs, and so keeps all
// entries but switches out of the log from a replay to its commit. Calls that commit belong in a transaction
// of the Writer. They throw a WriteConflict if another replica has committed first.
class Applier {
 public:
  Applier(const Context& context, LogTail& tail, Checkpointer& checkpointer)
      : context_(context), tail_(tail), checkpointer_(checkpointer) {}

  // A copy can replay outside the lock, and shares the checkpoints.
  const LogReplayer& replayer() const { return replayer_; }

  // At a start: serves the file with that log. `file_key` is the store's for it, if it has accepted it.
  void serve(FileVersion file, const std::string& file_key, const std::function<ChangeLog()>& log);
  // Replays the log with the entry, and commits it unless it is refused.
  EntryState commit(const Entry& entry);
  // The same for a refit, whose router has been fitted already.
  EntryState commit_refit(const StoredChange& refit, const ReplayState& fitted);
  // Gives the entry, if any, that must join the log as a new file comes into use.
  using Renaming = std::function<std::optional<Entry>(const ResolvedLog&)>;
  void replace_file(FileVersion& next, const SharedStore::Head& expected, const Renaming& renaming);
  // As LiveRouter::erase() and forget().
  std::size_t erase(const Erasure& erasure, const Entry& entry);
  void forget(std::span<const StoredErasure> erasures);

  // Replays what other replicas have committed, if the LogTail is behind. May throw an Unloadable.
  void apply_known();
  // Stores the file again, without its erased examples, if a shared store lacks it or still has those.
  void restore_file();

  // How many lessons the log had when the last refit of this file began, whatever became of that.
  std::size_t lessons_at_refit = 0;

 private:
  // Where the refit of that file may be found. A shared store has the one of `fit_key`.
  StoredStates stored_fit(const RouterFile& file, const std::string& fit_key) const;
  void commit_file(FileVersion& next, const SharedStore::Head& expected, const std::optional<Entry>& entry);

  const Context& context_;
  LogTail& tail_;
  Checkpointer& checkpointer_;
  LogReplayer replayer_;
};

}  // namespace turnout::serving::live
