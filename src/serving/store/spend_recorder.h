#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "serving/store/store.h"

namespace turnout::serving {

// Adds up spend in memory, and writes it about once a second. It writes its own totals so far and not their
// increases, so a write that fails or is repeated neither loses anything nor counts it twice. Thread-safe.
class SpendRecorder {
 public:
  explicit SpendRecorder(Store& store) : store_(store) {}
  ~SpendRecorder() { flush(); }

  // Never waits for the store.
  void add(const SpendGroup& group, const SpendTotals& totals);
  // Writes what is new. If the store does not take it, it is kept for the next time.
  void flush() noexcept;

 private:
  struct Tally {
    SpendTotals totals;
    std::int64_t written = 0;  // of its requests
  };

  void write();
  void keep_writing(const std::stop_token& stop);

  Store& store_;
  const std::string writer_ = unique_id();
  std::mutex writing_;  // so that older totals never replace newer ones
  std::int64_t expired_on_ = 0;
  std::mutex mutex_;  // guards the two below
  std::int64_t today_ = 0;
  std::map<std::pair<std::int64_t, SpendGroup>, Tally> tallies_;  // by day
  std::jthread thread_{[this](const std::stop_token& stop) { keep_writing(stop); }};
};

}  // namespace turnout::serving
