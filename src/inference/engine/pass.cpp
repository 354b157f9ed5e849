// The course of a pass: which prompts are in it, and what is offered. layers.cpp has the model, and
// taps.cpp the pooling.
#include "inference/engine/pass.h"

#include <cmath>
#include <cstring>

#include "base/fail.h"

namespace turnout::inference::engine {

void Pass::run(std::span<const Prompt> prompts, std::size_t first_index, const TapPlan& plan,
               TapConsumer& consumer) {
  plan_ = &plan;
  start(prompts, first_index);
  embed();
  tap_hidden();
  for (std::size_t stage = 0; stage < plan.stages().size() && !sequences_.empty(); ++stage) {
    while (layer_ < plan.stages()[stage].layer) {
      run_layer(weights_.layers[layer_++]);
      tap_hidden();
    }
    offer(stage, consumer);
  }
}

void Pass::start(std::span<const Prompt> prompts, std::size_t first_index) {
  float* const features = at_least(features_, prompts.size() * plan_->size());
  sequences_.clear();
  layer_ = 0;
  rows_ = 0;
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    sequences_.push_back({&prompts[i], first_index + i, rows_, features + i * plan_->size()});
    rows_ += prompts[i].ids.size();
  }
  at_least(hidden_, rows_ * padded(width()));
}

void Pass::offer(std::size_t stage, TapConsumer& consumer) {
  const TapPlan::Stage& place = plan_->stages()[stage];
  pool_.for_each(sequences_.size(), [&](std::size_t i) {
    Sequence& sequence = sequences_[i];
    const float* values = sequence.features + place.offset;
    if (!std::isfinite(kernels_.dot(values, values, place.size))) {
      fail("the model's activations are not finite by layer {}; restore the model's own files", layer_);
    }
    Features features = sequence.prompt->features({values, place.size});
    if (sequences_.size() == 1 && pool_.threads() > 1) features.pool = &pool_;
    if (consumer.offer(sequence.index, stage, features) == TapConsumer::Reply::kDecided)
      sequence.prompt = nullptr;
  });

  std::erase_if(sequences_, [](const Sequence& sequence) { return sequence.prompt == nullptr; });
  rows_ = 0;
  for (Sequence& sequence : sequences_) {
    const std::size_t tokens = sequence.prompt->ids.size();
    if (sequence.first_row != rows_) {
      std::memmove(hidden(rows_), hidden(sequence.first_row), tokens * padded(width()) * sizeof(float));
    }
    sequence.first_row = rows_;
    rows_ += tokens;
  }
}

}  // namespace turnout::inference::engine
