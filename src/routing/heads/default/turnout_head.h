// The default method's head: a probe in a whitened space, and the examples themselves. docs/methods.md
// explains it.
#pragma once

#include <memory>
#include <utility>

#include "routing/heads/default/declining.h"
#include "routing/heads/default/example_memory.h"
#include "routing/heads/default/example_space.h"
#include "routing/heads/head.h"
#include "routing/heads/probe.h"

namespace turnout::routing {

class TurnoutHead final : public Head {
 public:
  // What learning leaves as it is.
  struct Fitted {
    std::vector<Tap> taps;
    bool votes;  // if not, the probe alone decides, which is several times quicker and suits an early stage
    ExampleSpace space;
    HalfMatrix weights;  // of the probe
    std::vector<float> bias;
    DecliningProbe declining{};
  };

  TurnoutHead(std::shared_ptr<const Fitted> fitted, ExampleMemory memory)
      : fitted_(std::move(fitted)), memory_(std::move(memory)) {}
  static bool reads(std::string_view kind);
  explicit TurnoutHead(const SavedHead& saved);

  std::string_view kind() const override;
  const std::vector<Tap>& taps() const override { return fitted_->taps; }
  Scores score(const Features& features) const override {
    // A probe alone is done before another thread could wake.
    ThreadPool* const pool = fitted_->votes ? features.pool : nullptr;
    return score_placed(space().place(features.values, pool), features.token_ids, pool);
  }
  Scores score_without(const Features& features, std::size_t route) const override {
    return score_placed(placed(features), features.token_ids, nullptr, route);
  }
  TensorMap tensors() const override;
  std::size_t parameters() const override { return (space().size() + 1) * fitted_->bias.size(); }
  std::vector<float> placed(const Features& features) const override {
    return space().place(features.values);
  }
  std::unique_ptr<Updater> updater(const HeadUpdate& update, ThreadPool& pool) const override;
  bool keeps_rows() const override { return true; }
  bool has_token(std::size_t route, std::int32_t token_id) const override {
    return memory_.has_token(route, token_id);
  }

  const ExampleSpace& space() const { return fitted_->space; }
  Scores score_placed(std::span<const float> vector, std::span<const std::int32_t> token_ids,
                      ThreadPool* pool = nullptr, std::size_t without = kNoRoute) const;

 private:
  class Learner;
  struct Neighbours;

  // The probe's probabilities by route. `lost` gets what it gives to routes that were removed.
  std::vector<float> probe(std::span<const float> vector, float& lost, ThreadPool* pool) const;
  Neighbours neighbours_among(std::span<const ExampleIndex::Match> learned, const ExampleIndex::Query& query,
                              std::span<const float> shares, std::size_t without, ThreadPool* pool) const;
  // Adds each route's votes to its share of the probe's probability, and returns the votes.
  std::vector<float> vote(std::span<const ExampleIndex::Match> nearest, std::span<const float> cosines,
                          std::vector<float>& shares) const;

  std::shared_ptr<const Fitted> fitted_;
  ExampleMemory memory_;
};

}  // namespace turnout::routing
