// Fitting the part of a calibration that says whether a text belongs to any route.
#pragma once

#include <optional>
#include <span>

#include "routing/policy/calibration.h"

namespace turnout::routing {

// Puts in_scope at one half where about one held-out row in forty falls below, or higher if negatives call
// for it. With few rows the threshold leans on `prior`. With no prior and no negatives, in_scope only ranks
// texts, from one half up.
void fit_scope(std::span<const HeldOut> rows, std::optional<float> prior, Calibration& calibration);

// Makes an early stage's in_scope its estimate of the last stage's, so that the two can be compared.
// The spans hold each stage's scope scores of the same rows.
void follow_scope(std::span<const float> early, std::span<const float> last, const Calibration& of_last,
                  Calibration& calibration);

}  // namespace turnout::routing
