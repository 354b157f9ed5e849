#include "routing/outcomes/outcome_head.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "routing/heads/fitter.h"
#include "routing/outcomes/regression.h"

namespace turnout::routing {
namespace {

OutcomeHead::Parts load_parts(const SavedHead& saved) {
  const auto is_mean = [](const Tap& tap) { return tap == Tap{tap.layer}; };
  if (saved.kind != kOutcomesMethod || saved.taps.empty() || !std::ranges::all_of(saved.taps, is_mean))
    fail("its head is not one of outcomes, or is from a later release");
  const TensorMap& tensors = saved.tensors;
  const std::size_t taps = saved.taps.size();
  PromptMap map(under_prefix(tensors, "map."), taps, feature_size(saved.shape, saved.taps) / taps);
  const std::size_t centres = map.centres();
  const std::vector<float> size = load_vector(tensors, "size", 4);
  std::vector<std::size_t> order = load_labels(tensors, "order", saved.routes, saved.routes);
  if (size[2] > size[3] || !std::ranges::is_permutation(order, indices(saved.routes)))
    fail("its head of outcomes is out of order");
  return {saved.taps,
          std::move(map),
          {size[0], size[1], size[2], size[3]},
          Matrix::load(tensors, "weights", centres + 2, 2 * saved.routes),
          load_vector(tensors, "cost_scales", saved.routes),
          Matrix::load(tensors, "coverage", centres, saved.routes),
          std::move(order),
          Dial(under_prefix(tensors, "dial."))};
}

}  // namespace

float SizeScale::operator()(double bytes) const {
  return (std::clamp(static_cast<float>(std::log1p(bytes)), low, high) - mean) * scale;
}

// fmin() and fmax() also drop a NaN, which another engine's activations may bring.
Forecast::OfModel forecast_of(float score, float log_cost, float cost_scale, float coverage) {
  constexpr float kMaxLogCost = 20;
  return {std::fmin(std::fmax(score, 0.F), 1.F), cost_scale * std::exp(std::fmin(log_cost, kMaxLogCost)),
          coverage > 0};
}

OutcomeHead::OutcomeHead(const SavedHead& saved) : parts_(load_parts(saved)) {}

TensorMap OutcomeHead::tensors() const {
  const auto& [mean, scale, low, high] = parts_.size;
  TensorMap tensors{{"size", vector_tensor({mean, scale, low, high})},
                    {"weights", parts_.weights.tensor()},
                    {"cost_scales", vector_tensor(parts_.cost_scales)},
                    {"coverage", parts_.coverage.tensor()},
                    {"order", labels_tensor(parts_.order)}};
  add_with_prefix(tensors, "map.", parts_.map.tensors());
  add_with_prefix(tensors, "dial.", parts_.dial.tensors());
  return tensors;
}

Forecast OutcomeHead::forecast_at(PromptMap::Place place, double bytes) const {
  place.kernel.insert(place.kernel.end(), {parts_.size(bytes), kConstantInput});
  const std::vector<float> values = multiply(place.kernel, parts_.weights);
  const std::size_t models = parts_.order.size();
  Forecast made{{}, place.strangeness};
  for (std::size_t model = 0; model < models; ++model) {
    made.models.push_back(forecast_of(values[model], values[models + model], parts_.cost_scales[model],
                                      parts_.coverage[place.centre][model]));
  }
  return made;
}

Forecast OutcomeHead::forecast(const Features& features, double bytes) const {
  return forecast_at(parts_.map.place(features.values), bytes);
}

Forecast OutcomeHead::forecast_for_nothing() const {
  return forecast_at({std::vector<float>(parts_.map.centres()), 0, std::numeric_limits<float>::infinity()},
                     0);
}

Scores OutcomeHead::score(const Features& features) const {
  std::vector<float> qualities;
  for (const Forecast::OfModel& model : forecast(features, bytes_in_tokens(features.tokens)).models)
    qualities.push_back(model.quality);
  return scores_of(std::move(qualities));
}

}  // namespace turnout::routing
