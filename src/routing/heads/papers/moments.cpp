#include "routing/heads/papers/moments.h"

#include <algorithm>

namespace turnout::routing {

std::vector<Module> modules_of(const inference::ModelShape& shape, std::span<const inference::Tap> taps) {
  std::vector<Module> modules;
  std::size_t offset = 0;
  for (const inference::Tap& tap : taps) {
    const std::size_t size = inference::feature_size(shape, tap);
    modules.push_back({offset, size / 2});
    offset += size;
  }
  return modules;
}

PooledMoments::PooledMoments(std::span<const Module> modules) : modules_(modules.begin(), modules.end()) {}

// Chan, Golub and LeVeque's update, which also holds for a negative count.
void PooledMoments::merge(const inference::Features& prompt, double sign) {
  sums_.resize(modules_.back().offset + 2 * modules_.back().width);
  const double count = sign * static_cast<double>(prompt.tokens);
  const double share = count / (tokens_ + count);
  for (const auto [offset, width] : modules_) {
    for (std::size_t i = offset; i < offset + width; ++i) {
      const double gap = prompt.values[i] - sums_[i];
      sums_[i] += gap * share;
      sums_[i + width] += prompt.values[i + width] * (count - sign) + gap * gap * tokens_ * share;
    }
  }
  tokens_ += count;
}

std::vector<float> PooledMoments::values() const {
  std::vector<float> values(sums_.size());
  const double scale = tokens_ > 1 ? 1 / (tokens_ - 1) : 0;
  for (const auto [offset, width] : modules_) {
    for (std::size_t i = offset; i < offset + width; ++i) {
      values[i] = static_cast<float>(sums_[i]);
      values[i + width] = static_cast<float>(std::max(sums_[i + width], 0.0) * scale);
    }
  }
  return values;
}

}  // namespace turnout::routing
