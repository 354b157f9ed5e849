#include "routing/heads/default/priors.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace turnout::routing {
namespace {

// The weights of the head's evidence, in its order, and a bias.
struct VotePriors {
  // Top share, margin, cosine, log-odds, unfamiliar share, lead in cosine and lead in tokens.
  std::array<float, 8> confidence;
  // Votes, the part that the route explains, length, the route's closeness, a negative's nearness, and the
  // negatives' votes.
  std::array<float, 7> certainty;
  float scope;
  float slack;  // multiplies the deviations of the weights that are otherwise held tightly
};

constexpr std::array kConfidenceSigns{1, 1, 1, 1, -1, 1, 1, 0};
constexpr std::array kCertaintySigns{1, 1, 1, -1, -1, -1, 0};
// A few rows move the weights only a little, since small folds mislead: a held-out "turn it on" is nearest to
// its mirror image, "turn it off", and would teach that nearness means nothing.
constexpr std::array kConfidenceDeviations{0.15F, 0.15F, 0.15F, 0.15F, 0.15F, 0.3F, 0.15F, 0.3F};
constexpr std::array kCertaintyDeviations{0.15F, 0.25F, 0.05F, 0.1F, 3.F, 2.F, 1.F};

// These were fitted across routers of banking, assistants, tools and support bots. A request lies much
// further from a description than from an example, and a map of the traffic spreads the cosines out.
constexpr VotePriors kExamples{
    {0, 2.5F, 1, 1.2F, 0, 7, 0.6F, 0.3F}, {6, 11.5F, 1.5F, -2.5F, -10, -3, -7.9F}, 0.2F, 1};
constexpr VotePriors kExamplesOnMap{
    {0, 2.8F, 0.3F, 0.5F, 0, 3.5F, 0.7F, 0.2F}, {5, 6.5F, 0.7F, -1.8F, -4, -4, -5.2F}, 0.2F, 3};
constexpr VotePriors kDescriptions{
    {0, 1.7F, 0, 0.9F, -0.8F, 8.5F, 0.65F, 1.4F}, {8, 3.2F, 0.1F, 0, -6, -3, -1.8F}, -0.04F, 3};
constexpr VotePriors kDescriptionsOnMap{
    {0, 1, 0, 0.6F, -0.6F, 5.5F, 0.65F, 0.9F}, {4.2F, 4.3F, 0.1F, 0, -4, -4, -2.4F}, 0.03F, 3};

constexpr float kScopeCeiling = 0.8F;  // an example itself scores about 1.5

// Where a router lies among those four, from 0 to 1 each way.
struct Blend {
  float described;
  float mapped;

  template <typename Part>
  float operator()(const Part& part) const {
    return std::lerp(std::lerp(part(kExamples), part(kExamplesOnMap), mapped),
                     std::lerp(part(kDescriptions), part(kDescriptionsOnMap), mapped), described);
  }
};

template <std::size_t Size>
std::vector<WeightPrior> blended(const Blend& blend, std::array<float, Size> VotePriors::* means,
                                 const std::array<float, Size>& deviations,
                                 const std::array<int, Size>& signs) {
  const float slack = blend([](const VotePriors& priors) { return priors.slack; });
  std::vector<WeightPrior> weights;
  weights.reserve(Size);
  for (std::size_t i = 0; i < Size; ++i) {
    weights.push_back({blend([&](const VotePriors& priors) { return (priors.*means)[i]; }),
                       deviations[i] < 1 ? slack * deviations[i] : deviations[i], signs[i]});
  }
  return weights;
}

}  // namespace

void set_vote_priors(std::span<const std::size_t> examples, float traffic_length, FittedHead& fitted) {
  // A lone example is as far from most requests as a description is.
  const auto described = std::ranges::count_if(examples, [](std::size_t count) { return count < 2; });
  const Blend blend{static_cast<float>(described) / static_cast<float>(examples.size()),
                    std::min(traffic_length * traffic_length, 1.F)};
  fitted.confidence_prior = blended(blend, &VotePriors::confidence, kConfidenceDeviations, kConfidenceSigns);
  fitted.certainty_prior = blended(blend, &VotePriors::certainty, kCertaintyDeviations, kCertaintySigns);
  // A request is further still from a sentence about its route than from the route's name.
  constexpr double kTokensOfName = 10;
  constexpr float kOddsForSentences = 0.7F;
  const auto wordy =
      static_cast<float>(std::clamp(std::log(fitted.tokens_per_route / kTokensOfName), 0.0, 1.0));
  fitted.certainty_prior.back().mean += kOddsForSentences * wordy * blend.described * (1 - blend.mapped / 2);
  fitted.scope_prior = blend([](const VotePriors& priors) { return priors.scope; });
  fitted.scope_ceiling = kScopeCeiling;
  fitted.share_of_wording_unseen = (1 - blend.described) * (1 - blend.mapped);
}

void set_probe_priors(FittedHead& fitted) {
  fitted.confidence_prior = {{0, 1, 1}, {1, 1, 1}, {0, 1, 1}, {1, 1, 1}, {0, 1, -1}, {0, 1, 0}};
  // Cosine, unfamiliar share and a negative's nearness.
  fitted.certainty_prior = {{8, 3, 1}, {-3, 2, -1}, {-10, 3, -1}, {-2, 3, 0}};
}

}  // namespace turnout::routing
