// Describes a prompt by how near it is to each of some typical training prompts.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

class PromptMap {
 public:
  struct Place {
    std::vector<float> kernel;  // by centre
    std::size_t centre = 0;     // the nearest
    float strangeness = 0;      // over 1 if it is further from that than nearly all training prompts
  };

  // Each row has the means of `taps` layers, one after another. The rows come in a random order.
  PromptMap(Matrix sample, std::size_t taps, ThreadPool& pool);
  PromptMap(const TensorMap& tensors, std::size_t taps, std::size_t width);
  TensorMap tensors() const;

  std::size_t centres() const { return centres_.columns(); }
  Place place(std::span<const float> features) const;
  // The kernel between each two centres.
  Matrix kernel_of_centres(ThreadPool& pool) const;

 private:
  void fit_scales(const Matrix& sample);
  void fit_centres(const Matrix& directions, std::span<const float> lengths, ThreadPool& pool);
  // Makes layers of unit length into one standardised direction, and returns the length that it had.
  float standardise(std::span<float> row) const;

  std::size_t taps_;
  std::vector<float> mean_;
  std::vector<float> scale_;
  Matrix centres_;   // of unit length, one a column
  float reach_ = 0;  // the distance at which strangeness is 1
};

}  // namespace turnout::routing
