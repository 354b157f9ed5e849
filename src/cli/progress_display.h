#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "turnout/runtime.h"

namespace turnout::cli {

// Shows tasks that last over half a second: on a terminal as a bar that is erased at the end, and elsewhere
// as a line every ten seconds.
class ProgressDisplay {
 public:
  using Clock = std::chrono::steady_clock;

  // `columns` is the terminal's width, or 0 if `write` leads to none.
  ProgressDisplay(std::size_t columns, std::function<void(const std::string&)> write);
  ~ProgressDisplay() { end_task(); }  // so that the message of a failure starts on a clean line
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  // One that writes to standard error.
  static ProgressDisplay on_stderr();

  void update(const Progress& progress, Clock::time_point now = Clock::now());

 private:
  void end_task();
  void show(const Progress& progress, Clock::time_point now);

  std::size_t columns_;
  std::function<void(const std::string&)> write_;
  std::string task_;  // empty between tasks
  Clock::time_point started_;
  Clock::time_point next_showing_;
  std::uint64_t done_at_start_ = 0;  // a download may resume
  bool shown_ = false;
};

}  // namespace turnout::cli
