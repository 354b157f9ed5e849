#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "routing/linalg/neighbours.h"

namespace turnout::analysis {

// Picks rows so that every row has a labelled one near it: the greedy solution of facility location.
class Covering {
 public:
  // By row: its nearest rows, how much it matters, and its cosine to the nearest text that has a label.
  Covering(std::vector<std::vector<routing::NearVector>> neighbours, std::vector<float> weights,
           std::vector<float> covered);

  // Counts a row as labelled.
  void take(std::size_t row);
  // Takes the row that brings the others nearest to a label, unless all are taken.
  std::optional<std::size_t> take_best();

 private:
  float gain_of(std::size_t row) const;

  std::vector<std::vector<routing::NearVector>> neighbours_;
  std::vector<float> weights_;
  std::vector<float> covered_;
  std::vector<float> bounds_;  // on the gains, which only fall; negative for a row that is taken
};

}  // namespace turnout::analysis
