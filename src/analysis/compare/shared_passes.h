#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "base/thread_pool.h"
#include "inference/backbone/backbone.h"

namespace turnout::analysis {

// A backbone that runs each distinct prompt through another once, for all the taps that any caller may want,
// and answers from memory until it is cleared.
class SharedPasses final : public inference::Backbone {
 public:
  // `source` outlives this. `taps` may repeat.
  SharedPasses(const inference::Backbone& source, ThreadPool& pool, std::span<const inference::Tap> taps);

  const inference::ModelShape& shape() const override { return source_.shape(); }
  void run(std::span<const inference::Prompt> prompts, inference::TapConsumer& consumer) const override;
  const TensorMap& tensors_in_use() const override { return source_.tensors_in_use(); }

  void clear() { features_.clear(); }
  std::size_t bytes_per_prompt() const { return size_ * sizeof(float); }
  std::size_t asked() const { return asked_; }
  std::size_t ran() const { return ran_; }

 private:
  using Key = std::tuple<std::vector<inference::TokenId>, std::size_t, std::size_t>;
  struct Slice {
    std::size_t offset;
    std::size_t size;
  };

  std::vector<const std::vector<float>*> features_of(std::span<const inference::Prompt> prompts) const;
  std::vector<Slice> slices_of(std::span<const inference::Tap> taps) const;

  const inference::Backbone& source_;
  ThreadPool& pool_;
  std::vector<inference::Tap> taps_;
  std::vector<Slice> slices_;  // for each tap
  std::size_t size_ = 0;
  mutable std::mutex mutex_;
  mutable std::map<Key, std::vector<float>> features_;
  mutable std::size_t asked_ = 0;
  mutable std::size_t ran_ = 0;
};

}  // namespace turnout::analysis
