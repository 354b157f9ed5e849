#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "routing/heads/probe.h"

namespace turnout::routing {

// A linear probe, on its input or on a hidden layer of rectified units.
struct Network {
  std::optional<Probe> hidden;
  Probe output;

  static Network load(const TensorMap& tensors, std::size_t features, std::size_t routes);
  TensorMap tensors() const;

  std::size_t parameters() const { return (hidden ? hidden->parameters() : 0) + output.parameters(); }
  std::vector<float> logits(std::span<const float> row) const;
};

struct MlpOptions {
  std::size_t hidden = 256;
  int epochs = 30;  // more for a small set, so that it gets enough steps
  unsigned seed = 0;
};

// Minimises the cross-entropy by AdamW, on rows whose columns have a variance of about 1.
Network fit_mlp(const Matrix& rows, std::span<const std::size_t> labels, std::size_t routes,
                const MlpOptions& options, ThreadPool& pool);

}  // namespace turnout::routing
