#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

namespace turnout::serving::live {

// A list that grows at its end. Copies share all but their last few items, so that each version of a long log
// costs little.
template <typename T>
class PersistentVector {
 public:
  std::size_t size() const { return blocks_.size() * kBlock + last_.size(); }
  bool empty() const { return size() == 0; }
  const T& operator[](std::size_t place) const {
    return (place / kBlock < blocks_.size() ? *blocks_[place / kBlock] : last_)[place % kBlock];
  }
  const T& back() const { return (*this)[size() - 1]; }
  // A range of the items from that place on.
  auto from(std::size_t first) const {
    return std::views::iota(first, size()) |
           std::views::transform([this](std::size_t place) -> const T& { return (*this)[place]; });
  }

  // The first place whose item is not `is_before`. All that are come first.
  template <typename IsBefore>
  std::size_t partition_point(const IsBefore& is_before) const {
    const auto items = from(0);
    return std::ranges::partition_point(items, is_before) - items.begin();
  }

  void push_back(T item) {
    last_.push_back(std::move(item));
    if (last_.size() == kBlock) blocks_.push_back(std::make_shared<const Block>(std::exchange(last_, {})));
  }
  void set(std::size_t place, T item) {
    if (place / kBlock == blocks_.size()) {
      last_[place % kBlock] = std::move(item);
      return;
    }
    Block block = *blocks_[place / kBlock];
    block[place % kBlock] = std::move(item);
    blocks_[place / kBlock] = std::make_shared<const Block>(std::move(block));
  }
  void truncate(std::size_t count) {
    if (count / kBlock < blocks_.size()) last_ = *blocks_[count / kBlock];
    blocks_.resize(count / kBlock);
    last_.resize(count % kBlock);
  }

 private:
  using Block = std::vector<T>;
  static constexpr std::size_t kBlock = 512;

  std::vector<std::shared_ptr<const Block>> blocks_;
  Block last_;
};

}  // namespace turnout::serving::live
