// The head of LatentGate, Avg-MLP and Tail-MLP: one pooled layer, a fixed transform, and a small network.
#pragma once

#include <optional>
#include <utility>

#include "routing/heads/head.h"
#include "routing/heads/papers/mlp.h"
#include "routing/linalg/whitening.h"

namespace turnout::routing {

class ProbeHead final : public Head {
 public:
  // What a linear probe was fitted on, after the transform, so that it can be fitted on more.
  struct Rows {
    Matrix values;
    std::vector<std::size_t> labels;
    double c = 1;
  };

  ProbeHead(std::vector<inference::Tap> taps, Whitening transform, Network network, std::optional<Rows> rows)
      : taps_(std::move(taps)),
        transform_(std::move(transform)),
        network_(std::move(network)),
        rows_(std::move(rows)) {}
  explicit ProbeHead(const SavedHead& saved);

  std::string_view kind() const override { return network_.hidden ? "mlp" : "latentgate"; }
  const std::vector<inference::Tap>& taps() const override { return taps_; }
  Scores score(const inference::Features& features) const override;
  TensorMap tensors() const override;
  std::size_t parameters() const override { return network_.parameters(); }
  std::vector<float> placed(const inference::Features& features) const override {
    return transform_.apply(features.values);
  }
  // The paper's warm start: the transform stays, and the probe goes on from its present weights.
  std::unique_ptr<Updater> updater(const HeadUpdate& update, ThreadPool& pool) const override;

 private:
  class WarmStart;

  std::vector<inference::Tap> taps_;
  Whitening transform_;
  Network network_;
  std::optional<Rows> rows_;
};

}  // namespace turnout::routing
