#pragma once

#include <atomic>

#include "serving/store/store.h"

namespace turnout::serving {

// Whether a store's disk takes writes. Each change of that is logged. Thread-safe.
class WriteHealth {
 public:
  explicit WriteHealth(Store::Log log) : log_(std::move(log)) {}

  bool is_writable() const { return is_writable_; }
  void note_full(const std::string& why) {
    if (is_writable_.exchange(false) && log_)
      log_("routing goes on, but decisions are dropped and feedback is refused: " + why);
  }
  void note_room() {
    if (!is_writable_.exchange(true) && log_) log_("the store has room again");
  }

  // Notes a StoreFull on its way out.
  template <typename Work>
  auto watching(const Work& work) {
    try {
      return work();
    } catch (const StoreFull& error) {
      note_full(error.what());
      throw;
    }
  }

 private:
  const Store::Log log_;
  std::atomic<bool> is_writable_{true};
};

}  // namespace turnout::serving
