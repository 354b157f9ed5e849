#pragma once

#include <array>
#include <span>
#include <vector>

#include "inference/backbone/pooling.h"
#include "turnout/inspection.h"

namespace turnout::analysis {

// Merges what Pooling::kNormHistogram gives for each prompt at one tap.
class NormTally {
 public:
  // The span's first token is counted apart from the others only if it is also the prompt's first.
  void add(std::span<const float> pooled, std::size_t tokens, bool starts_prompt);
  void add_first_token(double norm);

  // Leaves the layer and the site unset.
  TokenNorms result() const;

 private:
  void add_moments(double count, double mean, double squares, double cubes);

  std::array<double, 4> powers_{};  // the sums of the norms to the powers 0 to 3
  std::vector<std::size_t> bins_ = std::vector<std::size_t>(inference::NormHistogram::kBins);
  double first_sum_ = 0;
  double first_count_ = 0;
};

}  // namespace turnout::analysis
