#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace turnout::serving {

// Wakes one thread. A notification that comes before the wait is not lost.
class Notifier {
 public:
  void notify() {
    const std::scoped_lock lock(mutex_);
    is_notified_ = true;
    notified_.notify_one();
  }

  // Waits for a notification, the timeout or a stop, and returns false after a stop.
  bool wait(const std::stop_token& stop, std::chrono::steady_clock::duration timeout) {
    std::unique_lock lock(mutex_);
    notified_.wait_for(lock, stop, timeout, [this] { return is_notified_; });
    is_notified_ = false;
    return !stop.stop_requested();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any notified_;
  bool is_notified_ = false;
};

// Returns false, and at once, after a stop.
inline bool sleep_unless_stopped(const std::stop_token& stop, std::chrono::steady_clock::duration time) {
  return Notifier().wait(stop, time);
}

}  // namespace turnout::serving
