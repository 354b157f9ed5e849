// The rule by which a router of outcomes chooses. Training, routing and evaluation all use this one.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace turnout::routing {

// What a router expects of each model on one prompt.
struct Forecast {
  struct OfModel {
    float quality = 0;
    float cost = 0;
    bool is_tried = true;  // on prompts like this one
  };

  std::vector<OfModel> models;
  float strangeness = 0;  // over 1 for a prompt unlike any seen

  bool is_strange() const { return !(strangeness <= 1); }
};

struct Terms {
  std::span<const std::size_t> permitted;  // the best model first; not empty
  std::optional<float> price{};            // the score that a unit of cost is worth; none: never trade any
  std::span<const double> extra_costs{};   // by model, or empty
};

// The score that the choice counts on. Where a model was not tried, the best is taken to be perfect, and any
// other to fail.
float assumed_quality(const Forecast& forecast, std::size_t model, std::size_t best);

// The model whose quality less the price of its cost is highest. The best one wins ties, and gets every
// prompt that is strange.
std::size_t choose_among(const Forecast& forecast, const Terms& terms);
// All the permitted models, that one first.
std::vector<std::size_t> rank_models(const Forecast& forecast, const Terms& terms);

}  // namespace turnout::routing
