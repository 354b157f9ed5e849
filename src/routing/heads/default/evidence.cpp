#include "routing/heads/default/evidence.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "routing/linalg/solvers.h"

namespace turnout::routing {

RouteFit route_fit(std::span<const ExampleIndex::Match> nearest, std::span<const float> cosines,
                   std::size_t route) {
  constexpr std::size_t kMaxSpanning = 16;
  constexpr double kSpanRidge = 0.3;
  std::vector<std::size_t> own;
  for (std::size_t i = 0; i < nearest.size() && own.size() < kMaxSpanning; ++i) {
    if (nearest[i].route == route) own.push_back(i);
  }
  if (own.empty()) return {};

  const std::size_t count = own.size();
  std::vector<double> gram(count * count);
  std::vector<double> to_query(count);
  std::vector<float> closest(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const float cosine = cosines[own[i] * nearest.size() + own[j]];
      gram[i * count + j] = cosine;
      closest[i] = std::max(closest[i], cosine);
      closest[j] = std::max(closest[j], cosine);
    }
    gram[i * count + i] = 1 + kSpanRidge;
    to_query[i] = std::max(nearest[own[i]].cosine, 0.F);
  }
  const std::vector<double> coefficients = solve_positive(std::move(gram), to_query);
  const double squared = std::inner_product(to_query.begin(), to_query.end(), coefficients.begin(), 0.0);
  return {static_cast<float>(std::sqrt(std::max(squared, 0.0))),
          std::accumulate(closest.begin(), closest.end(), 0.F) / static_cast<float>(count)};
}

std::vector<double> ballots_of(std::span<const ExampleIndex::Match> nearest, std::span<const float> cosines) {
  // Stored routers were calibrated with these.
  constexpr double kKernelSharpness = 2;
  constexpr double kRidge = 0.05;
  const auto kernel = [](float cosine) { return std::exp(kKernelSharpness * (cosine - 1)); };
  const std::size_t count = nearest.size();
  std::vector<double> gram(count * count);
  std::vector<double> to_query(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < i; ++j) gram[i * count + j] = kernel(cosines[i * count + j]);
    gram[i * count + i] = 1 + kRidge;
    to_query[i] = kernel(nearest[i].cosine);
  }
  return solve_positive(std::move(gram), std::move(to_query));
}

float vote_of_negatives(const ExampleMemory& memory, std::span<const ExampleIndex::Match> examples,
                        std::span<const ExampleIndex::Match> negatives) {
  constexpr std::size_t kMixedVoters = 32;
  if (negatives.empty()) return 0;
  std::vector<ExampleIndex::Match> voters(examples.begin(), examples.end());
  voters.insert(voters.end(), negatives.begin(), negatives.end());
  keep_nearest(voters, kMixedVoters);
  if (std::ranges::count(voters, kNoRoute, &ExampleIndex::Match::route) == 0) return 0;
  const std::vector<double> ballots = ballots_of(voters, memory.cosines_among(voters, nullptr));
  double vote = 0;
  for (std::size_t i = 0; i < voters.size(); ++i) vote += voters[i].route == kNoRoute ? ballots[i] : 0;
  return static_cast<float>(std::clamp(vote, 0.0, 1.0));
}

float lead_in_cosine(std::span<const ExampleIndex::Match> nearest, std::size_t route) {
  constexpr float kMaxLead = 0.4F;
  // A side that has no example among these is at least as far as the last.
  const auto nearest_of = [&](bool is_own) {
    const auto found =
        std::ranges::find(nearest, is_own, [&](const auto& match) { return match.route == route; });
    return found == nearest.end() ? nearest.back().cosine : found->cosine;
  };
  return std::clamp(nearest_of(true) - nearest_of(false), -kMaxLead, kMaxLead);
}

float lead_in_tokens(const ExampleMemory& memory, std::span<const std::int32_t> token_ids, std::size_t route,
                     std::size_t rival) {
  float lead = 0;
  for (const std::int32_t token_id : token_ids)
    lead += (memory.has_token(route, token_id) ? 1.F : 0.F) - (memory.has_token(rival, token_id) ? 1.F : 0.F);
  return std::tanh(lead / 2);
}

}  // namespace turnout::routing
