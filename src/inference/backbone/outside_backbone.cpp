#include "inference/backbone/outside_backbone.h"

#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "inference/backbone/prefill_state.h"

namespace turnout::inference {

void OutsideBackbone::run(std::span<const Prompt> prompts, TapConsumer& consumer) const {
  constexpr std::size_t kBatchBytes = std::size_t{64} << 20;
  std::vector<std::vector<TapSpec>> stages;
  stages.reserve(consumer.stages().size());
  for (const std::vector<Tap>& taps : consumer.stages()) stages.push_back(specs_of(shape_, taps));
  const auto layout = std::make_shared<const TapLayout>(std::move(stages));
  const std::size_t most = std::max<std::size_t>(kBatchBytes / (layout->bounds.back() * sizeof(float)), 1);

  for (std::size_t first = 0; first < prompts.size(); first += most) {
    std::vector<Prefill> batch;
    const std::size_t end = std::min(first + most, prompts.size());
    batch.reserve(end - first);
    for (std::size_t i = first; i < end; ++i) {
      const auto offer = [&consumer, i](const Prefill::State& state, const Features& features) {
        return consumer.offer(i, state.stage, features) == TapConsumer::Reply::kDecided;
      };
      PromptTokens tokens{prompts[i].ids, prompts[i].pool_begin, prompts[i].pool_end};
      batch.push_back(
          Prefill::State::to_prefill(std::make_unique<Prefill::State>(layout, std::move(tokens), offer)));
    }
    engine_->run(batch);
    try {
      for (const Prefill& prefill : batch) prefill.features();
    } catch (const Error& error) {
      fail("the backbone left a prompt unfinished: {}", error.what());
    }
  }
}

}  // namespace turnout::inference
