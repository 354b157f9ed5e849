#pragma once

#include <map>
#include <memory>

#include "serving/live/replay/apply_entry.h"
#include "serving/live/replay/resolved_log.h"

namespace turnout::serving::live {

// A point in the replay of a log on a router file.
struct Position {
  std::size_t lessons = 0;  // how many have been applied
  std::uint64_t key = 0;    // a hash of all that led to it

  bool operator==(const Position&) const = default;
};

struct Checkpoint {
  Position position;
  ReplayState state;
};

// What a log makes of a router file.
struct ReplayResult {
  ReplayState state;
  std::shared_ptr<const RouterFile> file;
  std::vector<std::size_t> erased_rows{};  // of the file
  std::optional<std::size_t> refit{};      // the one in force, among the log's
  std::size_t fitted = 0;                  // how many of the lessons it covers
  std::string fingerprint{};               // a hash of what it was fitted on
  std::optional<ReplayState> fit{};        // the refit, before any later lesson
  std::uint64_t origin = 0;                // a hash of the fit, or else of the file
  std::optional<Checkpoint> settled{};     // the last checkpoint at the end of a whole batch

  // Whether the replay from the refit, or else from the file, passes that position.
  bool contains(const Position& position, const ResolvedLog& resolved) const;
};

using IsWanted = std::function<bool(const Position&)>;

// Routers that a store has kept, which spare the work of making them. Either may be unset.
struct StoredStates {
  std::function<std::optional<ReplayState>(const std::string& fingerprint)> fit{};
  std::function<std::optional<Checkpoint>(const IsWanted& is_wanted)> snapshot{};
};

struct Segment;

// A function from logs to routers. The result never depends on earlier calls: those only leave checkpoints,
// which make it quick for a log that starts as the last one did. Copies share them. Not thread-safe.
class LogReplayer {
 public:
  LogReplayer() = default;  // has no file until one is assigned
  explicit LogReplayer(std::shared_ptr<const RouterFile> file)
      : file_(std::move(file)), without_erased_(file_) {}

  const RouterFile& file() const { return *file_; }
  // The rows of the file that the log has erased.
  const std::vector<std::size_t>& erased_rows(const ResolvedLog& resolved);

  ReplayResult replay(const ResolvedLog& resolved, const ProgressCallback& progress,
                      const StoredStates& stored_states = {});

  // The entry for a refit on all the log's lessons.
  StoredChange refit_for(const ResolvedLog& resolved, std::vector<Example> validation);
  // Keeps a refit's result, so that replay() need not fit again. `fitted` comes from the log without refits.
  void remember(const StoredChange& refit, ReplayState fitted);

 private:
  std::uint64_t first_key() const { return file_->key_without(erased_rows_); }
  void find_refit(const ResolvedLog& resolved, ReplayResult& result);
  ReplayState make_fit(const ResolvedLog& resolved, const ReplayResult& result, const Segment& segment,
                       const ProgressCallback& progress, const StoredStates& stored_states);
  // `fingerprint` is that of the refit where the segment starts, or empty for the file.
  ReplayState replay_segment(const Segment& segment, const std::string& fingerprint,
                             const ProgressCallback& progress);
  void prune_checkpoints(const Segment& segment);

  std::shared_ptr<const RouterFile> file_;
  std::shared_ptr<const RouterFile> without_erased_;  // `file_`, where erased rows give no labels
  std::uint64_t erased_digest_ = 0;
  std::vector<std::size_t> erased_rows_;
  std::map<std::uint64_t, bool> holds_;  // whether a refit holds, by a hash of it and of its lessons
  std::optional<std::pair<std::string, ReplayState>> remembered_;  // with its fingerprint
  std::vector<Checkpoint> checkpoints_;
  // The last result, whose vectors spare the model when lessons are replayed, and its fit's fingerprint.
  std::shared_ptr<const routing::VectorCache> last_;
  std::string last_fingerprint_;
};

}  // namespace turnout::serving::live
