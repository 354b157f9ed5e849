#include "inference/backbone/backbone.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace turnout::inference {
namespace {

class Collector final : public TapConsumer {
 public:
  Collector(std::vector<Tap> taps, float* out) : stages_{std::move(taps)}, out_(out) {}

  const TapStages& stages() const override { return stages_; }

  Reply offer(std::size_t prompt, std::size_t /*stage*/, const Features& features) override {
    std::copy(features.values.begin(), features.values.end(), out_ + prompt * features.values.size());
    return Reply::kDecided;
  }

 private:
  TapStages stages_;
  float* out_;
};

}  // namespace

void check_token_ids(std::span<const TokenId> ids, std::size_t vocabulary) {
  for (const TokenId id : ids) {
    if (id < 0 || static_cast<std::size_t>(id) >= vocabulary)
      fail("the token {} is outside the model's vocabulary of {}; use the model's own tokenizer", id,
           vocabulary);
  }
}

std::vector<float> extract_features(const Backbone& backbone, std::span<const Prompt> prompts,
                                    std::vector<Tap> taps) {
  std::vector<float> features(prompts.size() * feature_size(backbone.shape(), taps));
  Collector collector(std::move(taps), features.data());
  backbone.run(prompts, collector);
  return features;
}

}  // namespace turnout::inference
