#pragma once

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "routing/training/gate.h"
#include "serving/live/checkpointer.h"
#include "serving/live/route_renames.h"
#include "serving/store/shared_store.h"

namespace turnout::serving {

struct LiveRouter::State {
  // Not an Error, which would set the lesson in hand aside.
  struct Abandoned : std::runtime_error {
    Abandoned() : std::runtime_error("it was abandoned, since the router is shutting down") {}
  };
  // Another replica was first. Whatever was being worked out starts again.
  struct Overtaken : StoreError {
    Overtaken() : StoreError("other replicas kept changing the router meanwhile; try again") {}
  };
  // This replica cannot load what another has stored, which is no fault of the caller's.
  struct Unloadable : StoreError {
    using StoreError::StoreError;
  };
  // A router file that may come into use.
  struct FileVersion {
    std::string name;  // in versions: the hash that it had before anything was erased from it
    live::LogReplayer replayer;
  };
  // A refit on its way to a shared store.
  struct PackedFit {
    PackedFit(std::string fingerprint, Safetensors fit)
        : contents(std::move(fit)),
          layout(contents),
          stored{.key = std::move(fingerprint), .borrowed = layout.pieces} {}

    Safetensors contents;
    SafetensorsLayout layout;
    StoredRouter stored;
  };
  enum class Occasion { kStart, kFileChanged, kRequest };

  State(LiveOptions given, Store& kept_in, const Runtime& how, const std::vector<Router>& peers, Log logger);

  void say(std::string_view line) const;
  live::ChangeLog stored_log() const;
  std::shared_ptr<const live::View> view() const;
  void publish(std::shared_ptr<const live::View> next, std::shared_ptr<const Snapshot> snapshot = {});
  // Runs work that commits more than a switch, with `teaching` and with the view at the end of the log.
  void change(const std::function<void()>& work);
  // The same for work that needs only the stored log, and not what this replica has made of it.
  void change_file(const std::function<void()>& work);
  void in_turn(const std::function<void()>& prepare, const std::function<void()>& work);
  static void refuse_if_set_aside(const live::View& next);
  void refuse_if_objected_to(const Router& before, const Router& after) const;
  // Needs `committing`. The result is that of the log with the entry.
  EntryState commit(const live::ResolvedLog& before, const Entry& entry, const live::ReplayResult& result,
                    const PackedFit* fit = nullptr);
  // Within change(), which keeps all but switches out of the log in the meantime.
  EntryState teach_and_commit(const Entry& entry);
  EntryState switch_route(const StoredChange& change, const Author& author);
  void erase_alone(const Entry& entry);
  // Where a fit of that file may be found, for a shared store under that key.
  live::StoredStates shelf_for(const live::RouterFile& file, const std::string& stored_key) const;
  void keep();

  // editions.cpp
  // Its name is its hash.
  FileVersion edition_of(Safetensors contents, const std::string& shown, const Runtime& how,
                         std::span<const Router> peers) const;
  FileVersion read_edition(const Runtime& how, std::span<const Router> peers) const;
  // These need a shared store, and throw an Overtaken if it has replaced that file.
  Safetensors stored_contents(const SharedStore::Head& stored, std::span<const Router> peers) const;
  FileVersion stored_edition(const SharedStore::Head& stored, const Runtime& how,
                             std::span<const Router> peers) const;
  // Of the file that the store last accepted.
  std::optional<routing::RouteTexts> accepted_texts();
  // The entry, if any, by which the plan's routes follow into that file. Throws if they cannot.
  std::optional<Entry> renaming_for(const FileVersion& next,
                                    const std::optional<routing::RouteTexts>& accepted,
                                    const live::ResolvedLog& resolved, Occasion occasion);

  // starting.cpp
  void start(const Runtime& how, std::span<const Router> peers);
  // The store's copy, unless it has none that can be loaded. If `own` is that file, it is moved instead.
  std::optional<FileVersion> accepted_edition(std::optional<FileVersion>& own, const Runtime& how,
                                              std::vector<Router> peers) const;
  void start_alone(std::optional<FileVersion> own, std::future<live::ChangeLog> log, const Runtime& how,
                   std::span<const Router> peers);
  void join(std::optional<FileVersion> own, const Runtime& how, std::span<const Router> peers);
  void serve_own(FileVersion own, const std::function<live::ChangeLog()>& log);
  void accept_first_file();  // the one being served
  void report_unheeded() const;

  // attempts.cpp
  // Differs when the file has been written or replaced.
  std::string stamp_of_file() const;
  // Fills in the accuracies, and returns why `after` is refused if it is.
  routing::GateResult score(const Router& before, const Router& after, double tolerance,
                            Attempt& attempt) const;
  std::optional<std::string> why_not_new(const std::string& name, Occasion occasion, bool is_stuck);
  void try_reload(Attempt& attempt, Occasion occasion, std::optional<FileVersion> given = {});
  // Needs `teaching`.
  void use_edition(FileVersion& next, const std::optional<routing::RouteTexts>& accepted, Occasion occasion);
  // The refit of what has been taught, unless it is refused.
  Router checked_refit(const Router& in_use, const Router& state, const std::vector<Example>& validation,
                       Attempt& attempt) const;
  void try_refit(Attempt& attempt);
  Attempt make(std::string_view what, const std::function<void(Attempt&)>& work, Attempt& last);
  // With `if_settled_at`, only a file that has changed and then kept that stamp.
  Attempt reload(const std::optional<std::string>& if_settled_at = {});
  void watch();
  // Under the rule for a start. `unoffered` is left as it is if the store was at fault.
  Attempt offer_own_file();
  void keep_offering();
  bool start_refit();
  void refit_if_due();  // needs `teaching`

  // budget.cpp
  void watch_budget();

  // replica.cpp, for a shared store alone
  static void until_not_overtaken(const std::function<void()>& work);
  void follow();
  void keep_learning();
  void catch_up();
  // Returns why not, if the store's file or refit cannot be loaded. The log has then still been read.
  std::optional<std::string> try_to_catch_up();
  void complain(Attempt& fault, std::string_view reason);
  void forget(Attempt& fault);
  std::shared_ptr<void> take_turn();
  SharedStore::Head known_head();
  live::ChangeLog known_log();
  live::ReplayState stored_fit(const std::string& fingerprint, const live::RouterFile& file) const;
  // Null if the store has it.
  std::unique_ptr<const PackedFit> fit_to_store(const live::ReplayResult& result);
  void leave_out(const live::ResolvedLog& resolved, FileVersion& edition) const;
  // These need `teaching`.
  void learn();
  void commit_edition(FileVersion& next, const SharedStore::Head& expected,
                      const std::optional<Entry>& entry = {});
  void erase_everywhere(const Entry& entry);
  void put_file_back();
  // These need `committing`.
  void read_store();
  void append(const SharedStore::Commit& commit);
  void show(std::shared_ptr<const live::View> state);

  // switching.cpp, likewise. These need `committing`.
  EntryState switch_everywhere(const StoredChange& change, const Author& author);
  live::View with_held() const;
  void commit_held();

  const LiveOptions options;
  Store& store;
  SharedStore* const shared = SharedStore::of(store);
  const Runtime runtime;
  const Log log_line;
  bool is_starting = true;
  std::atomic<bool> stopping{false};
  const ProgressCallback unless_stopping = [this](const Progress&) {
    if (stopping) throw Abandoned();
  };

  // The mutexes are taken in this order, and each guards what follows it.
  std::mutex reloading;
  std::string tried;      // the file's stamp
  std::string offered;    // the hash of the local file that a shared store has last dealt with
  std::string unoffered;  // the hash of the file of the start, until the store has dealt with it
  std::set<std::string> used_overrides;  // the routes for which the directions have had an effect
  std::mutex awaiting_turn;              // so that a replica takes one place in the queue for the turn
  std::mutex teaching;
  live::LogReplayer replayer;
  std::size_t lessons_at_refit = 0;  // when the last one started, whatever became of it
  std::mutex committing;             // the end of the log; never held while a model runs
  // What a shared store had when it was last read. Teaching may lag behind that.
  SharedStore::Head head;
  live::ChangeLog head_log;
  // The store's key for the teacher's file; empty if it has not accepted that. Written with `teaching` too.
  std::string taught_file;
  bool is_behind = false;
  std::shared_ptr<const live::View> with_switches;  // the published view, and the switches that come after it
  std::vector<Entry> held;                          // switch-offs that the store has yet to take
  mutable std::mutex reading;
  std::shared_ptr<const live::View> published;
  std::shared_ptr<const Snapshot> served;
  Attempt last_reload;
  Attempt last_refit;
  std::optional<double> routed_error;
  Attempt reading_fault;  // each is a refusal for as long as it keeps this replica behind
  Attempt learning_fault;
  std::thread refitter;

  std::condition_variable wake;
  live::Checkpointer checkpointer;  // its own mutex comes between `teaching` and `committing`
  Notifier view_changed;
  std::thread keeper_thread;
  std::thread watcher;
  std::thread budget_watcher;
  std::thread offerer;
  // One thread reads the store and another teaches, so that no switch waits for a lesson.
  const std::shared_ptr<Notifier> store_changed = std::make_shared<Notifier>();
  Notifier fell_behind;
  std::thread follower;
  std::thread learner;
};

}  // namespace turnout::serving
