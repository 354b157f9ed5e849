#include "analysis/traffic/covering.h"

#include <algorithm>
#include <utility>

namespace turnout::analysis {

Covering::Covering(std::vector<std::vector<routing::NearVector>> neighbours, std::vector<float> weights,
                   std::vector<float> covered)
    : neighbours_(std::move(neighbours)), weights_(std::move(weights)), covered_(std::move(covered)) {
  for (std::size_t row = 0; row < neighbours_.size(); ++row) bounds_.push_back(gain_of(row));
}

float Covering::gain_of(std::size_t row) const {
  float gain = 0;
  for (const auto& [other, cosine] : neighbours_[row])
    gain += weights_[other] * std::max(cosine - covered_[other], 0.F);
  return gain;
}

void Covering::take(std::size_t row) {
  bounds_[row] = -1;
  for (const auto& [other, cosine] : neighbours_[row]) covered_[other] = std::max(covered_[other], cosine);
}

std::optional<std::size_t> Covering::take_best() {
  while (!bounds_.empty()) {
    const std::size_t row = std::ranges::max_element(bounds_) - bounds_.begin();
    if (bounds_[row] < 0) break;
    const float gain = gain_of(row);
    if (std::exchange(bounds_[row], gain) > gain) continue;
    take(row);
    return row;
  }
  return std::nullopt;
}

}  // namespace turnout::analysis
