// The inside of a Prefill: it pools what an engine adds, and offers each stage once that is whole.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "inference/backbone/backbone.h"
#include "turnout/activations.h"

namespace turnout::inference {

// Where each tap lies among a prompt's features. The prompts of a batch share one.
struct TapLayout {
  struct Slot {
    TapSpec tap;
    std::size_t stage;
    std::size_t offset;
  };

  // Throws a UsageError for a tap that no model has.
  explicit TapLayout(std::vector<std::vector<TapSpec>> wanted);

  std::span<const Slot> at(int layer, TapSite site, bool normalised) const;

  std::vector<std::vector<TapSpec>> stages;
  std::vector<Slot> slots;          // in the order of their places
  std::vector<std::size_t> bounds;  // where each stage's features start, and where the last one's end
  int deepest_layer = 0;
};

// Throws if the model lacks one of the taps.
std::vector<TapSpec> specs_of(const ModelShape& shape, std::span<const Tap> taps);

// Throws a UsageError unless the prompt has a span to pool.
void check_pool(const PromptTokens& prompt);

}  // namespace turnout::inference

namespace turnout {

struct Prefill::State {
  // Returns whether the stage decided.
  using Offer = std::function<bool(State& state, const inference::Features& features)>;

  State(std::shared_ptr<const inference::TapLayout> shared_layout, PromptTokens tokens, Offer on_stage);
  static Prefill to_prefill(std::unique_ptr<State> state) { return Prefill(std::move(state)); }

  std::size_t pool_size() const { return prompt.pool_end - prompt.pool_begin; }
  std::size_t& pooled_of(const inference::TapLayout::Slot& slot) {
    return pooled[&slot - layout->slots.data()];
  }
  std::span<float> features_of(std::size_t index);
  void offer_whole_stages();

  std::shared_ptr<const inference::TapLayout> layout;
  PromptTokens prompt;
  Offer offer;
  std::vector<float> values;
  std::vector<std::size_t> pooled;   // by slot: how many tokens are in
  std::vector<std::size_t> missing;  // by stage: how many of its taps are not whole
  std::size_t stage = 0;             // the one that is offered next, or that ended the exchange
  bool done = false;
  std::optional<Decision> decision;
};

}  // namespace turnout
