// Logistic regression on a few pieces of evidence, each of which may push only in its own direction.
#pragma once

#include <span>
#include <vector>

#include "routing/heads/fitter.h"

namespace turnout::routing {

struct Observation {
  std::span<const float> evidence;
  bool outcome;
  double weight = 1;
};

// `weights` ends with the bias. Evidence past the other weights is ignored, since a router stored by an
// earlier release may have been fitted on less of it.
double log_odds_of(std::span<const float> weights, std::span<const float> evidence);
double sigmoid(double log_odds);

// The likeliest weights under Gaussian priors, and so the priors' means if there are no observations.
std::vector<float> fit_logistic(std::span<const Observation> observations,
                                std::span<const WeightPrior> priors);

// The same priors around other means, if there are any, so that one fit can start from another.
std::vector<WeightPrior> centred_on(std::span<const WeightPrior> priors, std::span<const float> means);

}  // namespace turnout::routing
