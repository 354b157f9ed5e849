// The default method's head: a probe in a whitened space, and the examples themselves. docs/methods.md
// explains it.
#pragma once

#include <utility>

#include "heads/example_index.h"
#include "heads/example_space.h"
#include "heads/head.h"
#include "heads/probe.h"
#include "heads/route_symbols.h"

namespace turnout {

class TurnoutHead final : public Head {
 public:
  // Without `votes` the probe alone decides, which is several times quicker and suits an early stage.
  TurnoutHead(std::vector<Tap> taps, bool votes, ExampleSpace space, Probe probe, ExampleIndex index,
              RouteSymbols symbols)
      : taps_(std::move(taps)),
        votes_(votes),
        space_(std::move(space)),
        weights_(std::move(probe.weights)),
        bias_(std::move(probe.bias)),
        index_(std::move(index)),
        symbols_(std::move(symbols)) {}
  explicit TurnoutHead(const SavedHead& saved);

  std::string_view kind() const override { return votes_ ? "turnout-vote" : "turnout-probe"; }
  const std::vector<Tap>& taps() const override { return taps_; }
  Scores score(const Features& features) const override {
    // A probe alone is done before another thread could wake.
    ThreadPool* const pool = votes_ ? features.pool : nullptr;
    return score_placed(space_.place(features.values, pool), features.symbols, pool);
  }
  TensorMap tensors() const override;
  std::size_t parameters() const override { return (weights_.rows() + 1) * weights_.columns(); }
  std::vector<float> placed(const Features& features) const override { return space_.place(features.values); }

  const ExampleSpace& space() const { return space_; }
  Scores score_placed(std::span<const float> vector, std::span<const std::int32_t> symbols,
                      ThreadPool* pool = nullptr) const;

 private:
  // Adds each route's votes to its share of the probe's probability.
  void vote(std::span<const ExampleIndex::Match> nearest, std::vector<float>& shares, ThreadPool* pool) const;

  std::vector<Tap> taps_;
  bool votes_;
  ExampleSpace space_;
  HalfMatrix weights_;  // of the probe
  std::vector<float> bias_;
  ExampleIndex index_;
  RouteSymbols symbols_;
};

}  // namespace turnout
