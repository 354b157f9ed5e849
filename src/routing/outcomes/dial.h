// Turns a share of the best model's quality into the price at which a router trades quality for cost.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "routing/outcomes/estimates.h"

namespace turnout::routing {

// Throws a UsageError unless it is above 0 and at most 1.
void check_quality(double quality);

// Prices from 0 to where only cost counts, for models of which the dearest costs about `cost`.
std::vector<float> prices_around(double cost);

// Training rows, as fits that had not seen them would have routed them.
struct HeldOutChoices {
  // Its `kept` weighs what the scores show against what the forecasts expect.
  struct Value {
    PolicyValue measured;
    double kept = 1;
  };

  Value at(std::optional<float> price) const;

  const Estimates& estimates;
  std::span<const Forecast> forecasts;
  std::span<const std::size_t> order;  // of the models, the best first
};

class Dial {
 public:
  explicit Dial(const HeldOutChoices& held_out);
  explicit Dial(const TensorMap& tensors);
  TensorMap tensors() const;

  // The highest price that keeps this share. None if only the best model does.
  std::optional<float> price_for(double quality) const;

 private:
  std::vector<float> prices_;  // rising
  std::vector<float> kept_;    // by price; it never rises
};

}  // namespace turnout::routing
