#include "heads/turnout_head.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "heads/factorise.h"
#include "kernels/dispatch.h"

namespace turnout {
namespace {

using Match = ExampleIndex::Match;

// Stored routers were calibrated with these, so changing one needs a new kind of head.
constexpr std::size_t kShortlist = 5;
constexpr std::size_t kVoters = 64;
constexpr double kKernelSharpness = 2;
constexpr double kRidge = 0.05;
constexpr float kProbeWeight = 0.5F;
constexpr float kScopeWeightOfScore = 0.4F;
constexpr float kScopePerUnfamiliarShare = 0.3F;
// A negative lowers the scope score once it is this close to being the nearest example.
constexpr float kNegativeReach = 0.1F;
// A probe's scope score is on the scale of its log-odds.
constexpr float kOddsPerUnfamiliarShare = 8;
constexpr float kOddsPerDoubt = 30;

constexpr std::size_t kExplained = 5;

void keep_nearest(std::vector<Match>& matches, std::size_t count) {
  const auto is_nearer = [](const Match& a, const Match& b) {
    return a.cosine > b.cosine || (a.cosine == b.cosine && a.entry < b.entry);
  };
  // A heap is quicker for a few, and selection for more.
  constexpr std::size_t kFew = 8;
  const auto end = matches.begin() + static_cast<std::ptrdiff_t>(std::min(count, matches.size()));
  if (count <= kFew) {
    std::partial_sort(matches.begin(), end, matches.end(), is_nearer);
  } else {
    std::nth_element(matches.begin(), end, matches.end(), is_nearer);
    std::sort(matches.begin(), end, is_nearer);
  }
  matches.erase(end, matches.end());
}

std::size_t checked_width(const SavedHead& saved) {
  const std::size_t width = saved.shape.width(Site::kHidden);
  if (feature_size(saved.shape, saved.taps) != width * saved.taps.size())
    fail("a tap of its head is not a layer's mean");
  return width;
}

}  // namespace

TurnoutHead::TurnoutHead(const SavedHead& saved)
    : taps_(saved.taps),
      votes_(saved.kind == "turnout-vote"),
      space_(ExampleSpace::load(under_prefix(saved.tensors, "space."), taps_.size(), checked_width(saved))),
      weights_(Matrix::load(saved.tensors, "probe.weights", space_.size(), saved.routes)),
      bias_(load_vector(saved.tensors, "probe.bias", saved.routes)),
      index_(under_prefix(saved.tensors, "index."), space_.size(), saved.routes),
      symbols_(under_prefix(saved.tensors, "symbols."), saved.routes) {}

TensorMap TurnoutHead::tensors() const {
  TensorMap tensors;
  add_with_prefix(tensors, "space.", space_.tensors());
  add_with_prefix(tensors, "probe.", Probe{weights_.whole(), bias_}.tensors());
  add_with_prefix(tensors, "index.", index_.tensors());
  add_with_prefix(tensors, "symbols.", symbols_.tensors());
  return tensors;
}

Scores TurnoutHead::score_placed(std::span<const float> vector, std::span<const std::int32_t> symbols,
                                 ThreadPool* pool) const {
  std::vector<float> shares(bias_.size());
  weights_.multiply(vector, shares, pool);
  kernels::active().add(shares.data(), bias_.data(), bias_.size());
  if (!std::isfinite(kernels::active().softmax(shares.data(), shares.size()))) {
    fail("the router's scores are not finite numbers; train it again");
  }

  const ExampleIndex::Query query = ExampleIndex::round(vector);
  std::vector<Match> matches = index_.scan(query, best_routes(shares, votes_ ? kShortlist : 1), pool);
  keep_nearest(matches, votes_ ? kVoters : kExplained);
  if (votes_) vote(matches, shares, pool);

  const std::vector<std::size_t> leaders = best_routes(shares, 2);
  const float top = shares[leaders[0]];
  const float cosine = matches[0].cosine;
  Scores scores;
  scores.routes.reserve(shares.size());
  for (const float share : shares) scores.routes.push_back(std::log(share));
  // The floor keeps a landslide from outweighing the other evidence.
  const float rest = std::max(std::accumulate(shares.begin(), shares.end(), -top), 0.F) + 0.002F;
  const float log_odds = std::log(top / rest);
  const float unfamiliar = symbols_.unfamiliar_share(leaders[0], symbols);
  scores.evidence = {top, top - shares[leaders[1]], cosine, log_odds, unfamiliar};

  std::vector<Match> negatives = index_.scan(query, {&kNoRoute, 1}, nullptr);
  keep_nearest(negatives, kExplained);
  const float doubt = negatives.empty() ? 0 : std::max(negatives[0].cosine + kNegativeReach - cosine, 0.F);
  scores.scope = votes_ ? cosine + kScopeWeightOfScore * top - kScopePerUnfamiliarShare * unfamiliar - doubt
                        : log_odds - kOddsPerUnfamiliarShare * unfamiliar - kOddsPerDoubt * doubt;

  // A text nearer to a negative than to any example loses scope in proportion, and all of it if it is that
  // negative.
  if (!negatives.empty() && negatives[0].cosine > cosine && scores.scope > 0) {
    scores.scope *= std::max(1 - negatives[0].cosine, 0.F) / std::max(1 - cosine, 1e-6F);
  }

  matches.insert(matches.end(), negatives.begin(), negatives.end());
  keep_nearest(matches, kExplained);
  for (const Match& match : matches) scores.nearest.push_back({index_.row_of(match.entry), match.cosine});
  return scores;
}

// Kernel ridge regression on the nearest examples, solved for this one query. With one-hot targets, a route's
// prediction is the sum of its examples' coefficients.
void TurnoutHead::vote(std::span<const Match> nearest, std::vector<float>& shares, ThreadPool* pool) const {
  const auto kernel = [](float cosine) { return std::exp(kKernelSharpness * (cosine - 1)); };
  const std::size_t count = nearest.size();
  const std::vector<float> cosines = index_.cosines_among(nearest, pool);
  std::vector<double> gram(count * count);
  std::vector<double> to_query(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < i; ++j) gram[i * count + j] = kernel(cosines[i * count + j]);
    gram[i * count + i] = 1 + kRidge;
    to_query[i] = kernel(nearest[i].cosine);
  }
  const std::vector<double> coefficients = solve_positive(std::move(gram), std::move(to_query));
  std::vector<float> votes(shares.size());
  for (std::size_t i = 0; i < count; ++i) votes[nearest[i].route] += static_cast<float>(coefficients[i]);

  // A route with few examples gets few votes, and is made up for that.
  const auto allowance = [&](std::size_t route) { return 1 + 2 / static_cast<float>(index_.count(route)); };
  float least = allowance(0);
  for (std::size_t route = 1; route < shares.size(); ++route) least = std::min(least, allowance(route));
  for (std::size_t route = 0; route < shares.size(); ++route) {
    shares[route] = (std::max(votes[route], 0.F) + kProbeWeight * shares[route]) * allowance(route) / least;
  }
}

}  // namespace turnout
