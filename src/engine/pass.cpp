// The course of a pass: which prompts are in it, and what is pooled and offered. layers.cpp has the model
// itself.
#include "engine/pass.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/fail.h"

namespace turnout::engine {
namespace {

TokenRows pooled_rows(const Prompt& prompt, const float* first_row, std::size_t stride, std::size_t width) {
  return {first_row + prompt.pool_begin * stride, stride, prompt.pool_end - prompt.pool_begin, width};
}

// The projection is linear, so normalising its input and weights only rescales its output less the bias.
TokenRows normalised(const kernels::Kernels& kernels, const TokenRows& outputs, const TokenRows& inputs,
                     const float* bias, float weight_rms) {
  constexpr float kEpsilon = 1e-8F;
  thread_local kernels::Buffer<float> scratch;
  float* const values = at_least(scratch, outputs.tokens * outputs.width);
  for (std::size_t token = 0; token < outputs.tokens; ++token) {
    const float* input = inputs.values + token * inputs.stride;
    const float* output = outputs.values + token * outputs.stride;
    const float scale =
        1 / ((std::sqrt(kernels.dot(input, input, inputs.width)) + kEpsilon) * (weight_rms + kEpsilon));
    for (std::size_t i = 0; i < outputs.width; ++i)
      values[token * outputs.width + i] = (output[i] - bias[i]) * scale;
  }
  return {values, outputs.width, outputs.tokens, outputs.width};
}

}  // namespace

void Pass::run(std::span<const Prompt> prompts, std::size_t first_index, const TapPlan& plan,
               TapConsumer& consumer) {
  plan_ = &plan;
  start(prompts, first_index);
  embed();
  tap_hidden();
  for (std::size_t stage = 0; stage < plan.stages().size() && !members_.empty(); ++stage) {
    while (layer_ < plan.stages()[stage].layer) {
      const Layer& layer = weights_.layers[layer_++];
      config_.shape.decoder ? decoder_layer(layer) : encoder_layer(layer);
      tap_hidden();
    }
    offer(stage, consumer);
  }
}

void Pass::start(std::span<const Prompt> prompts, std::size_t first_index) {
  float* const features = at_least(features_, prompts.size() * plan_->size());
  members_.clear();
  layer_ = 0;
  rows_ = 0;
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    members_.push_back({&prompts[i], first_index + i, rows_, features + i * plan_->size()});
    rows_ += prompts[i].ids.size();
  }
  at_least(hidden_, rows_ * padded(width()));
}

void Pass::offer(std::size_t stage, TapConsumer& consumer) {
  const TapPlan::Stage& place = plan_->stages()[stage];
  pool_.for_each(members_.size(), [&](std::size_t i) {
    Member& member = members_[i];
    const float* values = member.features + place.offset;
    if (!std::isfinite(kernels_.dot(values, values, place.size))) {
      fail("the model's activations are not finite by layer {}; restore the model's own files", layer_);
    }
    const Features features = member.prompt->features({values, place.size});
    if (consumer.offer(member.index, stage, features) == TapConsumer::Reply::kDecided)
      member.prompt = nullptr;
  });

  std::erase_if(members_, [](const Member& member) { return member.prompt == nullptr; });
  rows_ = 0;
  for (Member& member : members_) {
    const std::size_t tokens = member.prompt->ids.size();
    if (member.first_row != rows_) {
      std::memmove(hidden(rows_), hidden(member.first_row), tokens * padded(width()) * sizeof(float));
    }
    member.first_row = rows_;
    rows_ += tokens;
  }
}

void Pass::tap_hidden() {
  for (const auto& [tap, offset] : plan_->at(layer_, Site::kHidden)) {
    for (const Member& member : members_) {
      pool_tokens(kernels_, tap.pooling,
                  pooled_rows(*member.prompt, hidden(member.first_row), padded(width()), width()),
                  member.features + offset);
    }
  }
}

void Pass::tap_projections(const Linear& linear, const float* input, const float* output) {
  const auto parts = linear.parts();
  if (std::all_of(parts.begin(), parts.end(),
                  [&](const auto& part) { return plan_->at(layer_, part.site).empty(); })) {
    return;
  }
  const std::size_t in_stride = linear.input_stride();
  const std::size_t out_stride = linear.output_stride();
  pool_.for_each(members_.size() * parts.size(), [&](std::size_t task) {
    const Member& member = members_[task / parts.size()];
    const Linear::Part& part = parts[task % parts.size()];
    const TokenRows inputs =
        pooled_rows(*member.prompt, input + member.first_row * in_stride, in_stride, in_stride);
    const TokenRows outputs = pooled_rows(
        *member.prompt, output + member.first_row * out_stride + part.column, out_stride, part.width);
    for (const auto& [tap, offset] : plan_->at(layer_, part.site)) {
      pool_tokens(kernels_, tap.pooling,
                  tap.normalised
                      ? normalised(kernels_, outputs, inputs, linear.bias() + part.column, part.weight_rms)
                      : outputs,
                  member.features + offset);
    }
  });
}

}  // namespace turnout::engine
