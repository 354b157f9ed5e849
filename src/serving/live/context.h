#pragma once

#include <stop_token>

#include "routing/training/gate.h"
#include "serving/live/live_router.h"

namespace turnout::serving::live {

// The settings and services that all the parts of one LiveRouter use. Thread-safe.
struct Context {
  void log(std::string_view line) const;
  // Gives a finished reload or refit its time, and logs it.
  Attempt report(std::string_view what, Attempt attempt) const;
  // Compares the two on the check file, and notes their scores in `attempt`.
  routing::GateResult score(const Router& before, const Router& after, double tolerance,
                            Attempt& attempt) const;
  // Throws a StateConflict if LiveOptions::why_unusable accepts `before` and rejects `after`.
  void refuse_if_unusable(const Router& before, const Router& after) const;

  const LiveOptions options;
  Store& store;
  const Runtime runtime;
  const LiveRouter::Log log_line;
  const std::stop_token stop;                          // requested when the LiveRouter is destroyed
  SharedStore* const shared = SharedStore::of(store);  // null unless replicas share the store
  // Abandons long work after a stop. What it throws is no Error, which would set the entry in hand aside.
  const ProgressCallback unless_stopping = [token = stop](const Progress&) {
    if (token.stop_requested())
      throw std::runtime_error("it was abandoned, since the router is shutting down");
  };
};

}  // namespace turnout::serving::live
