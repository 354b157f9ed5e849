#pragma once

#include <atomic>

#include "serving/store/store.h"

namespace turnout::serving {

// Whether a store's disk takes writes. Each change of that is logged. Thread-safe.
class WriteHealth {
 public:
  explicit WriteHealth(Store::Log log) : log_(std::move(log)) {}

  bool is_writable() const { return is_writable_; }
  void note_full(std::string_view why);
  void note_room();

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
