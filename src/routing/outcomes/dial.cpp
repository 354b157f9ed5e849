#include "routing/outcomes/dial.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/fail.h"
#include "routing/linalg/matrix.h"

namespace turnout::routing {
namespace {

// The highest dial whose loss, 1 - dial, is in proportion to the worst that the scores leave open. So a dial
// of 1 risks nothing.
double surest_dial(const PolicyValue& measured) {
  constexpr double kErrors = 3;  // more than in an interval, since one of many prices will be lucky
  constexpr double kWorstOverAllowed = 4;
  return 1 - (1 - measured.kept + kErrors * measured.kept_error) / kWorstOverAllowed;
}

}  // namespace

void check_quality(double quality) {
  if (std::isnan(quality) || quality <= 0 || quality > 1)
    fail<UsageError>("the quality cannot be {}; give a share above 0 and at most 1, such as 0.98", quality);
}

std::vector<float> prices_around(double cost) {
  constexpr int kStepsInADecade = 128;  // alike prompts change model within a narrow range of prices
  constexpr int kDecadesEachWay = 3;
  constexpr double kMinCost = 1e-20;
  std::vector<float> prices{0};
  for (int step = -kDecadesEachWay * kStepsInADecade; step <= kDecadesEachWay * kStepsInADecade; ++step)
    prices.push_back(
        static_cast<float>(std::pow(10, 1.0 * step / kStepsInADecade) / std::max(cost, kMinCost)));
  return prices;
}

HeldOutChoices::Value HeldOutChoices::at(std::optional<float> price) const {
  // Forecasts believe their lucky guesses, and are off by about this much. Scores are unbiased but noisy.
  constexpr double kErrorOfForecasts = 0.01;
  const std::size_t best = order[0];
  std::vector<std::size_t> choices;
  choices.reserve(forecasts.size());
  double chosen = 0;
  double of_best = 0;
  for (const Forecast& forecast : forecasts) {
    choices.push_back(choose_among(forecast, {order, price}));
    chosen += assumed_quality(forecast, choices.back(), best);
    of_best += assumed_quality(forecast, best, best);
  }
  const PolicyValue measured = estimates.value_of(choices, best);
  const double trust = 1 / (1 + std::pow(measured.kept_error / kErrorOfForecasts, 2));
  return {measured, std::lerp(of_best > 0 ? chosen / of_best : 1, measured.kept, trust)};
}

Dial::Dial(const HeldOutChoices& held_out) {
  // How far the 95% interval may reach below even a low dial. This binds only where outcomes are few.
  constexpr double kMaxShortfall = 0.07;
  double dearest = 0;
  for (const std::size_t model : held_out.order)
    dearest = std::max(dearest, held_out.estimates.value_of_model(model, model).cost);
  double least = 1;
  for (const float price : prices_around(dearest)) {
    const auto [measured, kept] = held_out.at(price);
    least = std::min({least, kept, measured.kept - kErrorsIn95 * measured.kept_error + kMaxShortfall});
    if (measured.saving <= 0) continue;
    prices_.push_back(price);
    kept_.push_back(static_cast<float>(std::min(least, surest_dial(measured))));
  }
  // One unsure price does not rule out a higher one that is sure.
  for (std::size_t i = kept_.size(); i > 1; --i) kept_[i - 2] = std::max(kept_[i - 2], kept_[i - 1]);
}

Dial::Dial(const TensorMap& tensors)
    : prices_(load_vector(tensors, "prices", tensor_named(tensors, "prices").elements())),
      kept_(load_vector(tensors, "kept", prices_.size())) {
  if (!std::ranges::is_sorted(prices_) || !std::ranges::is_sorted(kept_, std::greater()))
    fail("its dial is out of order");
}

TensorMap Dial::tensors() const {
  return {{"prices", vector_tensor(prices_)}, {"kept", vector_tensor(kept_)}};
}

std::optional<float> Dial::price_for(double quality) const {
  const auto enough = std::ranges::count_if(kept_, [quality](float kept) { return kept >= quality; });
  return enough > 0 ? std::optional(prices_[enough - 1]) : std::nullopt;
}

}  // namespace turnout::routing
