#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "inference/backbone/backbone.h"

namespace turnout::inference::engine {

// A consumer's taps in the order in which a pass meets them, each with its place in a prompt's features.
class TapPlan {
 public:
  struct Entry {
    Tap tap;
    std::size_t offset;
  };
  struct Stage {
    int layer;  // after which it can be offered
    std::size_t offset;
    std::size_t size;
  };

  TapPlan(const ModelShape& shape, const TapStages& stages);

  std::span<const Entry> at(int layer, Site site) const;
  std::span<const Stage> stages() const { return stages_; }
  std::size_t size() const { return size_; }

 private:
  std::vector<Entry> entries_;
  std::vector<Stage> stages_;
  std::size_t size_ = 0;
};

}  // namespace turnout::inference::engine
