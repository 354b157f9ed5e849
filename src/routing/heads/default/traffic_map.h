// What unlabelled requests show: which wordings shade into one another, and where the gaps are.
// docs/methods.md#learning-from-a-log explains it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

// Its landmarks are the centres of small clusters of requests, and a text's coordinates say which of them a
// short walk from neighbour to neighbour would reach. It uses no label, so requests of no route mislead it in
// nothing, and it holds whatever becomes of the routes.
class TrafficMap {
 public:
  // Fewer requests have no neighbours to speak of. Finding neighbours is quadratic, so more are sampled.
  static constexpr std::size_t kMinRequests = 50;
  static constexpr std::size_t kMaxRequests = 20000;

  // `requests` are distinct, of unit length, and in a random order.
  TrafficMap(Matrix requests, ThreadPool& pool);
  TrafficMap(const TensorMap& tensors, std::size_t width);
  TensorMap tensors() const;

  std::size_t size() const { return scales_.size(); }
  // Adds the coordinates of a vector of unit length. Their length is at most `length`, and less for a text
  // that is unlike the traffic or lies between its parts.
  void locate(std::span<const float> vector, float length, std::span<float> coordinates) const;

 private:
  std::vector<float> mean_;
  std::vector<std::int8_t> landmarks_;  // [size][width], centred
  std::vector<float> scales_;
  float usual_cosine_ = 1;  // of a request to its nearest neighbour
  // [size][some]: the landmarks that a walk from each is likeliest to reach, and the roots of those chances.
  std::vector<std::int32_t> reached_;
  std::vector<float> roots_;
};

}  // namespace turnout::routing
