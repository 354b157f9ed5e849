// A router file and the log of changes to it, as they are being served.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "serving/store/shared_store.h"
#include "turnout/learning.h"

namespace turnout::serving {

// A change that the router's present state rules out, such as a lesson while it is frozen.
class StateConflict : public Error {
 public:
  using Error::Error;
};

// A key has as much feedback waiting as it may.
class TooManyWaiting : public StateConflict {
 public:
  using StateConflict::StateConflict;
};

// Immutable, so that a request sees one version from start to end.
struct Snapshot {
  Router router;
  std::string version;                    // the file's hash and the last entry applied
  std::vector<std::string> switched_off;  // sorted routes of `router`, to be denied; never all of them
  bool frozen = false;
  std::string fit{};  // the version at which it was last trained: its file's first, or its refit's
};

// The flags --move-changes, --drop-changes, --move-route and --drop-route, which say what becomes of changes
// whose router or route is in doubt. They count only at a start.
struct StartOverrides {
  std::map<std::string, std::string> moved_logs{};  // a router's former name, and its present one
  std::set<std::string> dropped_logs{};
  std::map<std::string, std::string> moved_routes{};
  std::set<std::string> dropped_routes{};
};

struct LiveOptions {
  std::string name;
  std::filesystem::path file;
  LoadOptions loading{};
  std::vector<std::filesystem::path> check{};  // labelled examples that a reload or a refit is scored on
  double check_tolerance = 0.01;               // how much accuracy a reload may lose
  double least_accuracy = 0;
  bool needs_approval = true;                       // for feedback that is not trusted
  std::chrono::milliseconds watch_every{1000};      // 0: the file is reloaded only on request
  std::size_t refit_after = 0;                      // changes; 0: only on request
  std::vector<std::filesystem::path> validation{};  // labelled examples that a refit is calibrated on
  std::size_t most_waiting = 1000;                  // entries of one key that is not trusted
  std::size_t snapshot_every = 256;                 // lessons
  StartOverrides overrides{};
  // Says why the caller could not work with a router, if so. A reload or a change that would make the router
  // unusable is refused, unless it is an erasure.
  std::function<std::optional<std::string>(const Router&)> why_unusable{};
};

struct Author {
  std::string key;
  bool trusted = false;  // it may change stored things, so what it says never waits
};

struct EntryState {
  enum class Status { kApplied, kWaiting, kUndone, kSetAside, kErased };

  Entry entry;
  Status status = Status::kApplied;
  std::string reason{};   // why it was set aside
  std::string version{};  // the version that it led to
};

// How the last reload or refit ended.
struct Attempt {
  enum class Outcome { kNone, kRunning, kKept, kRefused, kUnchanged };

  Outcome outcome = Outcome::kNone;
  std::int64_t time = 0;
  std::string message{};
  std::optional<double> before{};  // accuracies, if it was scored
  std::optional<double> after{};
  std::optional<RoutingCounts> routing_before{};  // on the same examples
  std::optional<RoutingCounts> routing_after{};
};

// What the labels of the uniform sample say of one fit's decisions, as those were served.
struct Measurement {
  std::string fit;
  RoutingCounts counts{};
  std::int64_t oldest = 0;  // the times of those decisions; 0 without any
  std::int64_t newest = 0;
  std::int64_t last_labelled = 0;
  std::size_t learned_since = 0;  // the lessons that are in force and that the newest of them did not have

  std::size_t labels() const { return counts.examples + counts.negatives; }
};

struct LiveError {
  Measurement current;
  std::optional<Measurement> earlier{};  // of the other fit that served a labelled request last
  bool is_replaced = false;              // whether that one was of another file
};

// Counts a decision that sent its request to `route`, when it belongs to `label`.
void count_outcome(RoutingCounts& counts, const std::optional<std::string>& route,
                   const std::optional<std::string>& label);

// Thread-safe. snapshot(), is_stuck(), live_error() and the two last_*() never wait for other work; the rest
// may block.
class LiveRouter {
 public:
  using Log = std::function<void(const std::string& line)>;

  // Loads the file, sharing the model of one of `peers` if it can, and applies the log. A file other than the
  // one that the store last accepted is tried as in a reload, and if it is refused, that one is served. A
  // shared store takes only a file that it has never had. Throws if there is nothing to fall back on, or if
  // the file is of another router altogether.
  LiveRouter(LiveOptions options, Store& store, const Runtime& runtime, const std::vector<Router>& peers,
             Log log);
  ~LiveRouter();

  const LiveOptions& options() const;
  std::shared_ptr<const Snapshot> snapshot() const;

  // With a shared store it follows other replicas by itself. This waits for what they have committed so far,
  // unless the store cannot be read.
  void catch_up();

  // Checks it, makes it durable, and puts it in force unless it waits. Throws an Error for a change that
  // makes no sense, a StateConflict, or a StoreError, and then nothing has changed; only after
  // a StoreUnreachable may it turn out to have been committed. A switch-off that a shared store does not take
  // is one of those: it is held in force here, and committed later.
  EntryState submit(const StoredChange& change, const Author& author);
  // Undoes what a key did between two times, as one entry. Throws a StateConflict if that is nothing.
  EntryState undo_by_key(const std::string& key, std::int64_t since, std::int64_t until,
                         const Author& author);
  // The entries after that number, oldest first.
  std::vector<EntryState> history(std::int64_t after, std::size_t limit,
                                  std::optional<EntryState::Status> status) const;

  // After Store::erase(): drops the text from memory, and from the refit, the snapshot and the copy of the
  // file that the store keeps. Returns how many examples of the operator's own file have it; those are no
  // longer served or listed, but that file is not written.
  std::size_t erase(const Erasure& erasure);
  // The file's examples that it would erase, and that are not erased yet.
  std::size_t count_in_file(const Erasure& erasure) const;
  // Drops erased texts from the memory of a router that is_stuck(), and so cannot learn of them from its log.
  // The erasures come latest first.
  void forget(std::span<const StoredErasure> erasures);

  Attempt reload();
  // Refits in the background. Returns false if a refit is running already.
  bool start_refit();
  Attempt last_reload() const;
  Attempt last_refit() const;
  // What an error budget limits, as it was last measured on the validation examples. That is done in the
  // background after changes, if the router has promised one.
  std::optional<double> routed_error() const;
  // What it does with the check file, as that was last measured in the same way.
  std::optional<RoutingCounts> check_routing() const;
  // From the latest labels that are in force, on requests since that time.
  LiveError live_error(std::int64_t since = 0) const;
  // The sampled decisions whose label is in force or waits for approval, from the last `limit` labels.
  std::unordered_set<std::string> labelled_decisions(std::size_t limit) const;
  // Whether it cannot follow a shared store. last_reload() then says why.
  bool is_stuck() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace turnout::serving
