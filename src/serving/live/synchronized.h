#pragma once

#include <mutex>
#include <utility>

namespace turnout::serving::live {

// A value that can be reached only while its mutex is held.
template <typename T>
class Synchronized {
 public:
  Synchronized() = default;
  explicit Synchronized(T value) : value_(std::move(value)) {}

  template <typename Work>
  auto with_lock(const Work& work) {
    const std::scoped_lock lock(mutex_);
    return work(value_);
  }
  template <typename Work>
  auto with_lock(const Work& work) const {
    const std::scoped_lock lock(mutex_);
    return work(value_);
  }
  T get() const {
    return with_lock([](const T& held) { return held; });
  }
  // The old value is destroyed outside the lock.
  void set(T value) {
    with_lock([&](T& held) { std::swap(held, value); });
  }

 private:
  mutable std::mutex mutex_;
  T value_{};
};

}  // namespace turnout::serving::live
