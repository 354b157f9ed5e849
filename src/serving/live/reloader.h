#pragma once

#include <future>

#include "serving/live/route_renames.h"
#include "serving/live/writer.h"

namespace turnout::serving::live {

// Decides which router file is served. A start serves the file that the store last accepted, and then tries
// the operator's as any reload does. A new file is replayed and checked on the side, so that feedback waits
// only while it is swapped in. Thread-safe. The mutex is held for the whole of a reload.
class Reloader {
 public:
  Reloader(const Context& context, LogTail& tail, Synchronized<Applier>& applier, Follower& follower,
           Writer& writer)
      : context_(context), tail_(tail), applier_(applier), follower_(follower), writer_(writer) {}

  // Serves the first file, or throws as LiveRouter's constructor does. No other thread may be running yet.
  void open(const Runtime& runtime, std::span<const Router> peers);
  // Starts to watch the file.
  void start();
  Attempt reload();
  Attempt last() const { return last_.get(); }

 private:
  enum class Trigger { kStart, kFileChanged, kRequest };

  // The two kinds of start. They return false if there is no file to serve.
  bool open_local(std::optional<FileVersion> own, std::future<ChangeLog> log, const Runtime& runtime,
                  std::span<const Router> peers);
  bool open_shared(std::optional<FileVersion> own, const Runtime& runtime, std::span<const Router> peers);
  void accept_first_file();

  // Reloads, and records how that ended. Returns false if the store was at fault, and not the file.
  bool reload_now(Trigger trigger, std::optional<FileVersion> given = {});
  void try_reload(Attempt& attempt, Trigger trigger, std::optional<FileVersion> given);
  std::optional<std::string> why_not_new(const std::string& name, Trigger trigger, bool is_stuck) const;
  Applier::Renaming renaming_into(const FileVersion& next, Trigger trigger);
  void offer_own_file();
  void watch_in_background();
  void offer_in_background();

  const Context& context_;
  LogTail& tail_;
  Synchronized<Applier>& applier_;
  Follower& follower_;
  Writer& writer_;
  std::mutex mutex_;  // guards the next five
  bool is_opening_ = true;
  std::string tried_stamp_;               // of the file when it was last tried
  std::string offered_;                   // the hash of the local file that a shared store last dealt with
  std::string unoffered_;                 // the hash of the file of the start, until the store deals with it
  std::set<std::string> used_overrides_;  // the routes for which an override has had an effect
  Synchronized<Attempt> last_;
  std::jthread watching_thread_;
  std::jthread offering_thread_;
};

}  // namespace turnout::serving::live
