#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "inference/backbone/tap.h"

namespace turnout::routing {

// Features that come from moment taps are, for each tap in turn, its means and then as many variances.
struct Module {
  std::size_t offset;
  std::size_t width;
};

std::vector<Module> modules_of(const inference::ModelShape& shape, std::span<const inference::Tap> taps);

// The moments of all the tokens of many prompts, merged from each prompt's own.
class PooledMoments {
 public:
  explicit PooledMoments(std::span<const Module> modules);

  void add(const inference::Features& prompt) { merge(prompt, 1); }
  // Undoes add(). Some other prompt must remain.
  void remove(const inference::Features& prompt) { merge(prompt, -1); }

  double tokens() const { return tokens_; }
  // Means and unbiased variances, laid out as the features are.
  std::vector<float> values() const;

 private:
  void merge(const inference::Features& prompt, double sign);

  std::vector<Module> modules_;
  double tokens_ = 0;
  std::vector<double> sums_;  // means, and sums of squared deviations from them; empty until the first add()
};

}  // namespace turnout::routing
