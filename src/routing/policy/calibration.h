// From a head's scores to probabilities.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "routing/heads/fitter.h"

namespace turnout::routing {

// The defaults leave the head's own softmax, and hold every text to be in scope.
struct Calibration {
  float sharpness = 1;  // the inverse of the softmax's temperature
  // If not empty, confidence is logistic in the head's evidence, with these weights and then a bias.
  std::vector<float> confidence_weights{};
  // in_scope = floor + (1 - floor) * sigmoid(slope * (scope score - midpoint))
  float scope_floor = 1;
  float scope_slope = 0;
  float scope_midpoint = 0;
  // If not empty, the chance that some route is right is logistic in the head's scope evidence. Otherwise it
  // is in_scope, or 1 for a head that rejects nothing.
  std::vector<float> certainty_weights{};
};

// What one stage makes of a prompt.
struct Prediction {
  std::size_t route = 0;  // the one that scores highest, whatever the calibration
  float confidence = 0;
  float in_scope = 0;
  float scope_score = 0;
  // The confidence times the chances that some route is right and is not declined; 0 if it is declined.
  float certainty = 0;
  Stance stance = Stance::kAsks;
  float near_miss = 0;             // the chance that no route is right, from a head that was fitted to tell
  float declining = 0;             // the chance that the text declines its route
  float certainty_as_request = 0;  // if the stance is left aside
};

Prediction prediction_of(const Calibration& calibration, const Scores& scores);

// By route. They add up to 1, are in the order of the scores, and the highest is the prediction's confidence.
std::vector<float> probabilities_of(const Calibration& calibration, const Scores& scores,
                                    const Prediction& prediction);

// The chance that one of some routes is right, among which is the prediction's. It can exceed the sum of
// their probabilities, since those are evened out to keep their order.
float chance_among(const Calibration& calibration, const Scores& scores, const Prediction& prediction,
                   std::span<const std::size_t> routes);

// Fits the sharpness and, from a `prior` that is not empty, the confidence weights. Negatives are ignored.
void fit_confidence(std::span<const HeldOut> rows, std::span<const WeightPrior> prior,
                    Calibration& calibration);

// Puts in_scope at one half where about one held-out row in forty falls below, or higher if negatives call
// for it. With few rows the threshold leans on `prior`. With no prior and no negatives, in_scope only ranks
// texts, from one half up.
void fit_scope(std::span<const HeldOut> rows, std::optional<float> prior, Calibration& calibration);

// Makes an early stage's in_scope its estimate of the last stage's, so that the two can be compared.
// The spans hold each stage's scope scores of the same rows.
void follow_scope(std::span<const float> early, std::span<const float> last, const Calibration& of_last,
                  Calibration& calibration);

}  // namespace turnout::routing
