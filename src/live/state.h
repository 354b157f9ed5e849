#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "live/view.h"

namespace turnout {

struct LiveRouter::State {
  // Not an Error, which would set the lesson in hand aside.
  struct Abandoned : std::runtime_error {
    Abandoned() : std::runtime_error("it was abandoned, since the router is shutting down") {}
  };

  State(LiveOptions given, Store& kept_in, const Runtime& how, const std::vector<Router>& peers, Log logger);

  void say(std::string_view line) const;
  std::shared_ptr<const live::RouterFile> load(const Runtime& how, std::span<const Router> peers) const;
  live::ChangeLog stored_log() const;
  std::shared_ptr<const live::View> view() const;
  void publish(std::shared_ptr<const live::View> next);
  // Needs `committing`. The outcome is that of the log with the entry.
  EntryState commit(const live::ChangeLog& before, const Entry& entry, const live::Outcome& outcome);
  // Needs `teaching`, which keeps all but switches out of the log in the meantime.
  EntryState teach_and_commit(const Entry& entry);

  // Differs when the file has been written or replaced.
  std::string stamp_of_file() const;
  // Fills in the accuracies, and returns why `after` is refused if it is.
  std::optional<std::string> score(const Router& before, const Router& after, double tolerance,
                                   Attempt& attempt) const;
  void try_reload(Attempt& attempt);
  void try_refit(Attempt& attempt);
  Attempt make(std::string_view what, void (State::*work)(Attempt&), Attempt& last);
  // With `if_settled_at`, only a file that has changed and then kept that stamp.
  Attempt reload(const std::optional<std::string>& if_settled_at = {});
  void watch();
  bool start_refit();
  void refit_if_due();  // needs `teaching`

  const LiveOptions options;
  Store& store;
  const Runtime runtime;
  const Log log;
  std::atomic<bool> stopping{false};
  const ProgressCallback unless_stopping = [this](const Progress&) {
    if (stopping) throw Abandoned();
  };

  // The mutexes are taken in this order, and each guards what follows it.
  std::mutex reloading;
  std::string tried;  // the file's stamp
  std::mutex teaching;
  live::Teacher teacher;
  std::size_t lessons_at_refit = 0;  // when the last one started, whatever became of it
  std::mutex committing;             // the end of the log; never held while a model runs
  mutable std::mutex reading;
  std::shared_ptr<const live::View> published;
  Attempt last_reload;
  Attempt last_refit;
  std::thread refitter;

  std::condition_variable wake;
  std::thread watcher;
};

}  // namespace turnout
