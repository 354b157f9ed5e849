// The memory that requests may hold, and each one's share of it. Thread-safe.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace turnout::serving::http {

class Budget {
 public:
  explicit Budget(std::size_t bytes) : bytes_(bytes) {}

  // Changes one of the caller's shares from `held` to `wanted`, and returns whether that fits. A caller may
  // hold three quarters of what the others leave, so that there is always some for the next. A share that is
  // the only one may have any size.
  bool exchange(const std::string& caller, std::size_t held, std::size_t wanted);
  std::size_t used() const;

 private:
  const std::size_t bytes_;
  mutable std::mutex mutex_;
  std::size_t used_ = 0;
  std::map<std::string, std::size_t> by_caller_;
};

// One request's share, until it is destroyed.
class Reservation {
 public:
  // This much is not counted, so a small request is never refused for memory.
  static constexpr std::size_t kFreeBytes = 64 << 10;

  Reservation() = default;  // of no budget, and so without a limit
  Reservation(std::shared_ptr<Budget> budget, std::string caller)
      : budget_(std::move(budget)), caller_(std::move(caller)) {}
  ~Reservation();

  // These return false and change nothing if the budget has too little left.
  bool resize(std::size_t bytes);
  bool grow_by(std::size_t bytes);
  bool grow_to(std::size_t bytes);  // if it is smaller
  void shrink_by(std::size_t bytes);

 private:
  bool set(std::size_t bytes);

  const std::shared_ptr<Budget> budget_;
  const std::string caller_;
  std::mutex mutex_;
  std::size_t bytes_ = 0;
};

}  // namespace turnout::serving::http
