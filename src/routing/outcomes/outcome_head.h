#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "routing/heads/head.h"
#include "routing/outcomes/dial.h"
#include "routing/outcomes/prompt_map.h"

namespace turnout::routing {

// The name of the method, and of its head.
inline constexpr std::string_view kOutcomesMethod = "outcomes";

// Makes a request's size in bytes into an input, which stays within the range of the training prompts.
struct SizeScale {
  float operator()(double bytes) const;

  // Of the logarithm.
  float mean = 0;
  float scale = 0;
  float low = 0;
  float high = 0;
};

// Forecasts each model's score and cost, and holds the dial.
class OutcomeHead final : public Head {
 public:
  struct Parts {
    std::vector<Tap> taps;
    PromptMap map;
    SizeScale size;
    // From the kernel, the size and a constant to each model's score, and then to the logarithm of its cost.
    Matrix weights;
    std::vector<float> cost_scales;  // by model; 0 for one that is free
    Matrix coverage;                 // by centre and model; 0 where it may not be trusted
    std::vector<std::size_t> order;  // of the models, the best first
    Dial dial;
  };

  explicit OutcomeHead(Parts parts) : parts_(std::move(parts)) {}
  explicit OutcomeHead(const SavedHead& saved);

  std::string_view kind() const override { return kOutcomesMethod; }
  const std::vector<Tap>& taps() const override { return parts_.taps; }
  Scores score(const Features& features) const override;
  TensorMap tensors() const override;
  std::size_t parameters() const override { return parts_.weights.rows() * parts_.weights.columns(); }

  Forecast forecast(const Features& features, double bytes) const;
  // For a request with no text, which is strange.
  Forecast forecast_for_nothing() const;
  const std::vector<std::size_t>& order() const { return parts_.order; }
  const Dial& dial() const { return parts_.dial; }

 private:
  Forecast forecast_at(PromptMap::Place place, double bytes) const;

  Parts parts_;
};

// Stands in for a request's size where only its tokens are known.
inline double bytes_in_tokens(std::size_t tokens) {
  return 4 * static_cast<double>(tokens);
}

// One model's forecast, from the two regressions' values.
Forecast::OfModel forecast_of(float score, float log_cost, float cost_scale, float coverage);

}  // namespace turnout::routing
