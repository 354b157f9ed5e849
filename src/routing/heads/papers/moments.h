#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "inference/backbone/tap.h"
#include "routing/heads/head.h"
#include "routing/linalg/matrix.h"

namespace turnout::routing {

// Features that come from moment taps are, for each tap in turn, its means and then as many variances.
struct Module {
  std::size_t offset;
  std::size_t width;
};

std::vector<Module> modules_of(const inference::ModelShape& shape, std::span<const Tap> taps);

// The moments of all the tokens of many prompts, merged from each prompt's own.
class PooledMoments {
 public:
  explicit PooledMoments(std::span<const Module> modules) : modules_(modules.begin(), modules.end()) {}

  void add(const Features& prompt) { merge(prompt, 1); }
  // Undoes add(). Some other prompt must remain.
  void remove(const Features& prompt) { merge(prompt, -1); }

  double tokens() const { return tokens_; }
  // Means and unbiased variances, laid out as the features are.
  std::vector<float> values() const;

 private:
  void merge(const Features& prompt, double sign);

  std::vector<Module> modules_;
  double tokens_ = 0;
  std::vector<double> sums_;  // means, and sums of squared deviations from them; empty until the first add()
};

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
