#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

namespace turnout::inline base {

// Keeps at least the `size` entries that were last put or found, and at most twice as many. Thread-safe.
template <typename Value>
class RecentMap {
 public:
  explicit RecentMap(std::size_t size) : size_(size) {}

  void put(std::uint64_t key, Value value) {
    const std::scoped_lock lock(mutex_);
    renew(key, std::move(value));
  }

  std::optional<Value> find(std::uint64_t key) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = newer_.find(key); found != newer_.end()) return found->second;
    auto found = older_.extract(key);
    if (!found) return std::nullopt;
    renew(key, found.mapped());
    return std::move(found.mapped());
  }

 private:
  void renew(std::uint64_t key, Value value) {
    if (newer_.size() >= size_) older_ = std::exchange(newer_, {});
    newer_.insert_or_assign(key, std::move(value));
  }

  std::size_t size_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Value> newer_;
  std::unordered_map<std::uint64_t, Value> older_;
};

}  // namespace turnout::inline base
