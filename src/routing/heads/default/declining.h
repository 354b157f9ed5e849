// Tells a text that asks for its route from one that declines it. docs/methods.md#requests-that-decline
// explains it.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "routing/heads/default/example_memory.h"
#include "routing/heads/head.h"

namespace turnout::routing {

// A voting head has a linear probe in its space. The embeddings alone cannot tell, so an early head has cues:
// tokens that send a text on to the layers. A head with neither finds that every text asks. The probe reads
// only the layers' part of a vector, at unit length, since a map of the traffic shows subjects and no stance.
// It leaves out the last layer too if it was fitted without.
class DecliningProbe {
 public:
  DecliningProbe() = default;
  explicit DecliningProbe(std::vector<std::int32_t> cues);
  // `texts` are the vectors of texts that are known to ask or to decline, and `examples` of its own requests.
  DecliningProbe(Matrix texts, const std::vector<bool>& declines, const Matrix& examples, ThreadPool& pool);
  DecliningProbe(const TensorMap& tensors, std::size_t width, std::size_t layers);
  TensorMap tensors() const;

  // The stance, and the chance of declining where there is a sign of it. `nearest` is nearest first.
  std::pair<Stance, float> stance_of(std::span<const float> vector, std::span<const std::int32_t> token_ids,
                                     std::size_t route, std::span<const ExampleIndex::Match> nearest,
                                     const ExampleMemory& memory) const;

 private:
  void fit(const Matrix& rows, std::span<const std::size_t> labels, ThreadPool& pool);
  float log_odds(std::span<const float> vector) const;
  float log_odds(const ExampleIndex::Vector& vector) const;

  std::vector<float> weights_;      // then a bias
  std::vector<std::int32_t> cues_;  // sorted
};

}  // namespace turnout::routing
