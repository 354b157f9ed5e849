#pragma once

#include <thread>

#include "serving/live/applier.h"

namespace turnout::serving::live {

// Keeps this replica up with what the others commit to a shared store, and does nothing on any other. One
// thread reads the store and another replays, so that no switch waits for a model. Thread-safe, with no lock
// of its own.
class Follower {
 public:
  Follower(const Context& context, LogTail& tail, Synchronized<Applier>& applier);

  void start();
  // Returns once all that has been committed so far is in force. Call it without the Applier's lock.
  void catch_up();
  // The same, but returns why not if the store's file or refit cannot be loaded. The log has then been read.
  std::optional<std::string> try_to_catch_up();

 private:
  void read_in_background();
  void apply_in_background();

  const Context& context_;
  LogTail& tail_;
  Synchronized<Applier>& applier_;
  const std::shared_ptr<Notifier> store_changed_ = std::make_shared<Notifier>();
  std::jthread reading_thread_;
  std::jthread applying_thread_;
};

}  // namespace turnout::serving::live
