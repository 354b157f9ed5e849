#include "routing/heads/default/traffic_map.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "routing/heads/default/example_index.h"
#include "routing/linalg/neighbours.h"
#include "routing/linalg/whitening.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kNeighboursOfRequest = 10;
constexpr std::size_t kRequestsPerLandmark = 4;
// No landmark is one user's request.
constexpr std::size_t kMinRequestsInLandmark = 3;
constexpr std::size_t kMaxLandmarks = 2000;
constexpr float kChanceOfWalkingOn = 0.7F;
constexpr int kSteps = 12;
constexpr std::size_t kMaxReached = 64;

// Stored routers were calibrated with these.
constexpr std::size_t kLandmarksOfText = 10;
constexpr float kLandmarkTemperature = 0.06F;

// By landmark: the chance of each step from it.
using Steps = std::vector<std::map<std::size_t, float>>;

// Landmarks are linked as far as their requests are one another's neighbours.
Steps steps_among(std::size_t landmarks, std::span<const std::vector<NearVector>> homes,
                  std::span<const std::vector<NearVector>> neighbours) {
  constexpr float kStaying = 1e-6F;  // so that a landmark with no links has a step
  Steps steps(landmarks);
  for (std::size_t landmark = 0; landmark < landmarks; ++landmark) steps[landmark][landmark] = kStaying;
  for (std::size_t request = 0; request < homes.size(); ++request) {
    for (const auto& [other, cosine] : neighbours[request]) {
      if (other == request || cosine <= 0) continue;
      const float link = cosine * cosine * cosine;
      steps[homes[request][0].row][homes[other][0].row] += link;
      steps[homes[other][0].row][homes[request][0].row] += link;
    }
  }
  for (auto& links : steps) {
    float total = 0;
    for (const auto& [to, link] : links) total += link;
    for (auto& [to, link] : links) link /= total;
  }
  return steps;
}

// Where a walk ends that may stop after any step: personalised PageRank.
std::vector<float> ends_of_walk(const Steps& steps, std::size_t start) {
  constexpr float kNegligible = 1e-5F;
  std::vector<float> ends(steps.size());
  std::vector<float> walking(steps.size());
  walking[start] = 1;
  for (int step = 0; step < kSteps; ++step) {
    std::vector<float> next(steps.size());
    for (std::size_t from = 0; from < steps.size(); ++from) {
      if (walking[from] < kNegligible) continue;
      ends[from] += (1 - kChanceOfWalkingOn) * walking[from];
      for (const auto& [to, chance] : steps[from]) next[to] += kChanceOfWalkingOn * chance * walking[from];
    }
    walking = std::move(next);
  }
  return ends;
}

float median_cosine_to_nearest(std::span<const std::vector<NearVector>> neighbours) {
  constexpr float kMinCosine = 0.1F;
  std::vector<float> cosines;
  // A request's first neighbour is itself.
  for (const std::vector<NearVector>& nearest : neighbours) cosines.push_back(nearest[1].cosine);
  std::ranges::sort(cosines);
  return std::max(cosines[cosines.size() / 2], kMinCosine);
}

}  // namespace

TrafficMap::TrafficMap(Matrix requests, ThreadPool& pool) : mean_(fit_scaler(requests).mean) {
  for (std::size_t row = 0; row < requests.rows(); ++row) {
    std::ranges::transform(requests[row], mean_, requests[row].begin(), std::minus());
    set_length(requests[row], 1);
  }
  const Matrix centres =
      cluster_centres(requests, std::min(requests.rows() / kRequestsPerLandmark, kMaxLandmarks),
                      kMinRequestsInLandmark, pool);
  for (std::size_t row = 0; row < centres.rows(); ++row) {
    const ExampleIndex::Query rounded = ExampleIndex::round(centres[row]);
    landmarks_.insert(landmarks_.end(), rounded.values.begin(), rounded.values.end());
    scales_.push_back(rounded.scale);
  }

  const auto neighbours = nearest_rows(requests, requests, kNeighboursOfRequest + 1, pool);
  usual_cosine_ = median_cosine_to_nearest(neighbours);
  const Steps steps = steps_among(size(), nearest_rows(requests, centres, 1, pool), neighbours);
  const std::size_t some = std::min(size(), kMaxReached);
  reached_.resize(size() * some);
  roots_.resize(size() * some);
  pool.for_each(size(), [&](std::size_t start) {
    std::size_t at = start * some;
    // With roots, the cosine of two landmarks is how far their walks overlap.
    const std::vector<float> chances = ends_of_walk(steps, start);
    for (const std::size_t landmark : places_of_highest(chances, some)) {
      reached_[at] = static_cast<std::int32_t>(landmark);
      roots_[at++] = std::sqrt(chances[landmark]);
    }
    set_length(std::span(roots_).subspan(start * some, some), 1);
  });
}

TrafficMap::TrafficMap(const TensorMap& tensors, std::size_t width)
    : mean_(load_vector(tensors, "mean", width)),
      scales_(load_vector(tensors, "scales", last_extent(tensors, "scales"))),
      usual_cosine_(load_vector(tensors, "usual_cosine", 1)[0]),
      roots_(load_vector(tensors, "roots", last_extent(tensors, "roots"))) {
  landmarks_ = copy_tensor<std::int8_t>(tensors, "landmarks", {size(), width});
  reached_ = copy_tensor<std::int32_t>(tensors, "reached", {roots_.size()});
  const auto is_landmark = [this](std::int32_t landmark) {
    return std::cmp_less(landmark, size()) && landmark >= 0;
  };
  if (size() == 0 || roots_.size() % size() != 0 || usual_cosine_ <= 0 ||
      !std::ranges::all_of(reached_, is_landmark))
    fail("its map of the traffic is out of range");
}

TensorMap TrafficMap::tensors() const {
  return {{"mean", vector_tensor(mean_)},
          {"landmarks", Tensor::of(landmarks_, {size(), mean_.size()})},
          {"scales", vector_tensor(scales_)},
          {"usual_cosine", vector_tensor({usual_cosine_})},
          {"reached", Tensor::of(reached_, {reached_.size()})},
          {"roots", vector_tensor(roots_)}};
}

void TrafficMap::locate(std::span<const float> vector, float length, std::span<float> coordinates) const {
  std::vector<float> centred(mean_.size());
  std::ranges::transform(vector, mean_, centred.begin(), std::minus());
  const ExampleIndex::Query query = ExampleIndex::round(centred);
  std::vector<std::int32_t> sums(size());
  kernels::active().dot_byte_rows(query.values.data(), landmarks_.data(), size(), mean_.size(), sums.data());
  std::vector<float> cosines(size());
  for (std::size_t i = 0; i < size(); ++i)
    cosines[i] = static_cast<float>(sums[i]) * query.scale * scales_[i];

  const std::vector<std::size_t> nearest = places_of_highest(cosines, kLandmarksOfText);
  std::vector<float> shares(nearest.size());
  for (std::size_t i = 0; i < shares.size(); ++i) shares[i] = cosines[nearest[i]] / kLandmarkTemperature;
  kernels::active().softmax(shares.data(), shares.size());
  length *= std::clamp(cosines[nearest[0]] / usual_cosine_, 0.F, 1.F);
  const std::size_t some = roots_.size() / size();
  for (std::size_t i = 0; i < shares.size(); ++i) {
    for (std::size_t at = nearest[i] * some; at < (nearest[i] + 1) * some; ++at)
      coordinates[reached_[at]] += length * shares[i] * roots_[at];
  }
}

}  // namespace turnout::routing
