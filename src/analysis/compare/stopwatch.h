#pragma once

#include <algorithm>
#include <chrono>
#include <numeric>
#include <vector>

namespace turnout::analysis {

// Times pieces of work, in seconds.
class Stopwatch {
 public:
  template <typename Work>
  auto time(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    auto result = work();
    seconds_.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return result;
  }

  std::size_t count() const { return seconds_.size(); }
  double median() {
    std::ranges::sort(seconds_);
    return seconds_.empty() ? 0 : seconds_[seconds_.size() / 2];
  }
  double mean() const {
    return std::accumulate(seconds_.begin(), seconds_.end(), 0.0) / static_cast<double>(seconds_.size());
  }

 private:
  std::vector<double> seconds_;
};

}  // namespace turnout::analysis
