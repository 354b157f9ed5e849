#pragma once

#include <span>
#include <vector>

#include "routing/heads/papers/moments.h"

namespace turnout::routing {

enum class Distance {
  kKl,      // KL(prompt || route) between diagonal Gaussians, summed over a module's coordinates
  kCosine,  // one less the cosine of the two means
};

// One route's moments, made ready for measuring. Distances are averaged over modules.
class Baseline {
 public:
  // `modules` outlives this.
  Baseline(Distance distance, std::span<const Module> modules, std::span<const float> moments);

  // The part of the distance that is the same for all routes, so that it is worked out once.
  std::vector<double> prompt_terms(std::span<const float> prompt) const;
  double distance_to(std::span<const float> prompt, std::span<const double> terms) const;

 private:
  Distance distance_;
  std::span<const Module> modules_;
  std::vector<float> prepared_;  // KL: means and inverse variances. Cosine: means of unit length.
  std::vector<double> terms_;    // KL, for each module: the sum of the log variances
  std::vector<double> floors_;   // KL: what the floor on a prompt's variances adds, for each unit of it
};

}  // namespace turnout::routing
