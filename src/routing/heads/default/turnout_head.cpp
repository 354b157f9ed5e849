#include "routing/heads/default/turnout_head.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>
#include <tuple>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "routing/heads/default/evidence.h"

namespace turnout::routing {
namespace {

using Match = ExampleIndex::Match;

// Stored routers were calibrated with these, so changing one needs a new kind of head.
constexpr std::size_t kShortlist = 5;
constexpr std::size_t kVoters = 64;
constexpr std::size_t kNegativeVoters = 12;
constexpr float kProbeWeight = 0.5F;
constexpr float kScopeWeightOfScore = 0.4F;
constexpr float kScopePerUnfamiliarShare = 0.3F;
// A negative lowers the scope score once it is this close to being the nearest example.
constexpr float kNegativeReach = 0.1F;
// A probe's scope score is on the scale of its log-odds.
constexpr float kOddsPerUnfamiliarShare = 8;
constexpr float kOddsPerDoubt = 30;

// The routes of this many learned rows, the nearest, join the shortlist.
constexpr std::size_t kLearnedInShortlist = 3;
// From this cosine a learned row starts to overrule the vote, and from the next it is the same text.
constexpr float kNearCopy = 0.95F;
constexpr float kSameText = 0.9995F;
// A route that the probe has never seen has few examples, so it contests an early answer from further away.
constexpr float kReachOfNewRoute = 0.2F;
constexpr float kLandslide = 1 + kProbeWeight;
constexpr float kNoShare = 1e-12F;  // scores are logarithms
constexpr float kSilent = -1e6F;

constexpr float kLongText = 32;  // tokens
constexpr std::size_t kExplained = 5;

// Indexed by whether the head votes, then by whether it has learned. A head that has learned is a kind of its
// own, so that a release which cannot read it refuses it.
constexpr std::array<std::string_view, 4> kKinds{"turnout-probe", "turnout-probe-learned", "turnout-vote",
                                                 "turnout-vote-learned"};

// A few examples amid routes of a hundred are outvoted even on their own ground.
float lift_of_new_route(float usual_count, std::size_t count) {
  constexpr std::size_t kFewest = 5;
  return std::pow(std::max(usual_count / static_cast<float>(3 * std::max(count, kFewest)), 1.F), 0.4F);
}

// A correction has to hold even amid examples that say otherwise.
void favour(const Match& learned, std::vector<float>& shares) {
  const float weight = std::min((learned.cosine - kNearCopy) / (1 - kNearCopy), 0.999F);
  if (weight <= 0) return;
  for (float& share : shares) share *= 1 - weight;
  shares[learned.route] += weight * kLandslide;
}

// Gives a route's share of the probe's probability to the others.
void leave_out(std::size_t route, std::vector<float>& shares) {
  for (float& share : shares) share = std::max(share, kNoShare);
  shares[route] = 0;
  const float rest = std::accumulate(shares.begin(), shares.end(), 0.F);
  for (float& share : shares) share = std::max(share / rest, kNoShare);
  shares[route] = kNoShare / 2;
}

std::shared_ptr<const TurnoutHead::Fitted> load_fitted(const SavedHead& saved) {
  const std::size_t width = saved.shape.width(Site::kHidden);
  if (feature_size(saved.shape, saved.taps) != width * saved.taps.size())
    fail("a tap of its head is not a layer's mean");
  const std::size_t columns =
      saved.kind.ends_with("-learned") ? last_extent(saved.tensors, "probe.bias") : saved.routes;
  if (columns < 2) fail("its probe lacks routes");
  ExampleSpace space = ExampleSpace::load(under_prefix(saved.tensors, "space."), saved.taps.size(), width);
  HalfMatrix weights(Matrix::load(saved.tensors, "probe.weights", space.size(), columns));
  DecliningProbe declining(under_prefix(saved.tensors, "declining."), width, saved.taps.size());
  return std::make_shared<const TurnoutHead::Fitted>(TurnoutHead::Fitted{
      saved.taps, saved.kind.starts_with("turnout-vote"), std::move(space), std::move(weights),
      load_vector(saved.tensors, "probe.bias", columns), std::move(declining)});
}

}  // namespace

class TurnoutHead::Learner final : public Updater {
 public:
  Learner(const TurnoutHead& head, const HeadUpdate& update) : head_(head), update_(update) {}

  void add(const Features& features, std::size_t route) override {
    rows_.push_back({ExampleIndex::round(head_.placed(features)),
                     route,
                     {features.token_ids.begin(), features.token_ids.end()}});
  }

  void add_from(const Head& other, std::size_t row, const Features& features, std::size_t route) override {
    const auto [values, scale] =
        dynamic_cast<const TurnoutHead&>(other).memory_.learned().numbered(row).vector;
    rows_.push_back({{{values, values + head_.space().size()}, scale},
                     route,
                     {features.token_ids.begin(), features.token_ids.end()}});
  }

  std::shared_ptr<const Head> finish() override {
    return std::make_shared<TurnoutHead>(head_.fitted_, head_.memory_.updated(update_, rows_));
  }

 private:
  const TurnoutHead& head_;
  const HeadUpdate& update_;
  std::vector<ExampleMemory::NewRow> rows_;
};

// Each list is nearest first.
struct TurnoutHead::Neighbours {
  std::vector<Match> examples;  // of the shortlist, and at least one
  std::vector<Match> negatives;
  bool contested = false;  // a learned row of another route is as near as any fitted one of the shortlist
};

bool TurnoutHead::reads(std::string_view kind) {
  return std::ranges::count(kKinds, kind) > 0;
}

TurnoutHead::TurnoutHead(const SavedHead& saved)
    : fitted_(load_fitted(saved)),
      memory_(saved.tensors, saved.kind.ends_with("-learned"), space().size(), fitted_->bias.size(),
              saved.routes) {}

std::string_view TurnoutHead::kind() const {
  return kKinds.at((fitted_->votes ? 2 : 0) + (memory_.is_updated() ? 1 : 0));
}

TensorMap TurnoutHead::tensors() const {
  TensorMap tensors = memory_.tensors();
  add_with_prefix(tensors, "space.", space().tensors());
  add_with_prefix(tensors, "probe.", Probe{fitted_->weights.whole(), fitted_->bias}.tensors());
  add_with_prefix(tensors, "declining.", fitted_->declining.tensors());
  return tensors;
}

std::unique_ptr<Updater> TurnoutHead::updater(const HeadUpdate& update, ThreadPool& /*pool*/) const {
  return std::make_unique<Learner>(*this, update);
}

std::vector<float> TurnoutHead::probe(std::span<const float> vector, float& lost, ThreadPool* pool) const {
  const std::vector<float>& bias = fitted_->bias;
  std::vector<float> columns(bias.size());
  fitted_->weights.multiply(vector, columns, pool);
  kernels::active().add(columns.data(), bias.data(), bias.size());
  if (!std::isfinite(kernels::active().softmax(columns.data(), columns.size()))) {
    fail("the router's scores are not finite numbers; train it again");
  }
  if (!memory_.is_updated()) return columns;
  std::vector<float> shares(memory_.routes());
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const std::size_t route = memory_.route_of_column(column);
    (route == kNoRoute ? lost : shares[route]) += columns[column];
  }
  for (float& share : shares) share = share > 0 ? share : kNoShare;
  return shares;
}

TurnoutHead::Neighbours TurnoutHead::neighbours_among(std::span<const Match> learned,
                                                      const ExampleIndex::Query& query,
                                                      std::span<const float> shares, std::size_t without,
                                                      ThreadPool* pool) const {
  const bool votes = fitted_->votes;
  std::vector<std::size_t> shortlist = best_routes(shares, votes ? kShortlist : 1);
  std::erase(shortlist, without);
  const auto is_listed = [&](std::size_t route) {
    return std::ranges::find(shortlist, route) != shortlist.end();
  };
  if (votes) {
    // The latest row wins a tie, so starting from it saves most of the displacing.
    std::vector<Match> nearest;
    for (const Match& match : std::views::reverse(learned)) {
      const bool is_near = nearest.size() < kLearnedInShortlist || match.is_before(nearest.back());
      if (match.route == kNoRoute || !is_near) continue;
      nearest.push_back(match);
      keep_nearest(nearest, kLearnedInShortlist);
    }
    for (const Match& match : nearest) {
      if (!is_listed(match.route)) shortlist.push_back(match.route);
    }
  }

  Neighbours found{memory_.scan_fitted(query, shortlist, pool), memory_.scan_negatives(query)};
  float rival = -2;
  for (const Match& match : learned) {
    const bool is_new = match.route != kNoRoute && memory_.columns_of(match.route).empty();
    if (!is_listed(match.route)) rival = std::max(rival, match.cosine + (is_new ? kReachOfNewRoute : 0));
  }
  found.contested = std::ranges::none_of(
      found.examples, [&](const Match& match) { return match.cosine > rival + (1 - kSameText); });
  for (const Match& match : learned) {
    if (match.route == kNoRoute) found.negatives.push_back(match);
    if (is_listed(match.route)) found.examples.push_back(match);
  }
  keep_nearest(found.examples, votes ? kVoters : kExplained);
  keep_nearest(found.negatives, kNegativeVoters);
  return found;
}

Scores TurnoutHead::score_placed(std::span<const float> vector, std::span<const std::int32_t> token_ids,
                                 ThreadPool* pool, std::size_t without) const {
  const bool votes = fitted_->votes;
  float lost = 0;
  std::vector<float> shares = probe(vector, lost, pool);
  if (without != kNoRoute) leave_out(without, shares);
  const ExampleIndex::Query query = ExampleIndex::round(vector);
  Neighbours found = neighbours_among(memory_.learned().search(query), query, shares, without, pool);
  // The shortlist may have only learned rows, all far away.
  if (found.examples.empty())
    found = neighbours_among(memory_.learned().scan(query), query, shares, without, pool);
  auto& [matches, negatives, contested] = found;
  const Match closest = negatives.empty() || matches[0].is_before(negatives[0]) ? matches[0] : negatives[0];
  Scores scores;
  scores.is_exact_match = ExampleMemory::is_learned(closest) && closest.cosine >= kSameText;
  std::vector<float> cosines;
  std::vector<float> ballots;
  if (votes) {
    cosines = memory_.cosines_among(matches, pool);
    ballots = vote(matches, cosines, shares);
    // Between routes of one row each, in a space that was not fitted, the nearer is the better.
    const std::size_t leader = best_routes(shares, 1)[0];
    if (space().rests_on_last_layer() && memory_.count(leader) + memory_.count(matches[0].route) == 2)
      std::swap(shares[leader], shares[matches[0].route]);
    if (ExampleMemory::is_learned(matches[0])) favour(matches[0], shares);
  }

  const std::vector<std::size_t> leaders = best_routes(shares, 2);
  const float top = shares[leaders[0]];
  const float cosine = matches[0].cosine;
  scores.routes.reserve(shares.size());
  for (const float share : shares) scores.routes.push_back(std::log(share));
  // The floor keeps a landslide from outweighing the other evidence.
  const float rest =
      std::max(std::accumulate(shares.begin(), shares.end(), -top), 0.F) + 0.002F + (votes ? 0 : lost);
  const float log_odds = std::log(top / rest);
  const float unfamiliar = memory_.unfamiliar_share(leaders[0], token_ids);
  const float margin = top - shares[leaders[1]];
  const float doubt = negatives.empty() ? 0 : std::max(negatives[0].cosine + kNegativeReach - cosine, 0.F);
  // The priors in priors.cpp have the same order.
  if (votes) {
    scores.evidence = {top,
                       margin,
                       cosine,
                       log_odds,
                       unfamiliar,
                       lead_in_cosine(matches, leaders[0]),
                       lead_in_tokens(memory_, token_ids, leaders[0], leaders[1])};
    const RouteFit fit = route_fit(matches, cosines, leaders[0]);
    // A longer text has more besides its request, so it lies further from the examples for the same reason.
    const float length = std::log(std::clamp(static_cast<float>(token_ids.size()), 1.F, kLongText));
    scores.scope_evidence = {
        ballots[leaders[0]], fit.explained, length,
        fit.closeness,       doubt,         vote_of_negatives(memory_, matches, negatives)};
  } else {
    scores.evidence = {top, margin, cosine, log_odds, unfamiliar};
    scores.scope_evidence = {cosine, unfamiliar, doubt};
  }
  if (!votes || cosine < kSameText)
    std::tie(scores.stance, scores.declining) =
        fitted_->declining.stance_of(vector, token_ids, leaders[0], matches, memory_);

  scores.scope = votes ? cosine + kScopeWeightOfScore * top - kScopePerUnfamiliarShare * unfamiliar - doubt
                       : log_odds - kOddsPerUnfamiliarShare * unfamiliar - kOddsPerDoubt * doubt;

  // A text nearer to a negative than to any example loses scope in proportion, and all of it if it is that
  // negative.
  if (!negatives.empty() && negatives[0].cosine > cosine && scores.scope > 0) {
    scores.scope *= std::max(1 - negatives[0].cosine, 0.F) / std::max(1 - cosine, 1e-6F);
  }
  // The embeddings ignore word order, so only the vote can say that a text is a learned one.
  if (votes ? scores.is_exact_match && closest.route == kNoRoute : contested || scores.is_exact_match)
    scores.scope = kSilent;

  matches.insert(matches.end(), negatives.begin(), negatives.end());
  keep_nearest(matches, kExplained);
  for (const Match& match : matches) scores.nearest.push_back({memory_.row_of(match), match.cosine});
  return scores;
}

std::vector<float> TurnoutHead::vote(std::span<const Match> nearest, std::span<const float> cosines,
                                     std::vector<float>& shares) const {
  const std::vector<double> ballots = ballots_of(nearest, cosines);
  std::vector<float> votes(shares.size());
  for (std::size_t i = 0; i < nearest.size(); ++i) votes[nearest[i].route] += static_cast<float>(ballots[i]);

  // A route with few examples gets few votes, so its share is raised to make up for that.
  // A description gets no fewer votes for lacking a name beside it, and would otherwise come first too often.
  const auto allowance = [&](std::size_t route) {
    return 1 + 2 / static_cast<float>(std::max<std::size_t>(memory_.count(route), 2));
  };
  float least = allowance(0);
  for (std::size_t route = 1; route < shares.size(); ++route) least = std::min(least, allowance(route));
  for (std::size_t route = 0; route < shares.size(); ++route) {
    float probed = shares[route];
    if (memory_.columns_of(route).empty()) {
      // The vote stands in for a probe that has never seen the route.
      votes[route] *= lift_of_new_route(memory_.mean_fitted_count(), memory_.count(route));
      probed = std::clamp(votes[route], kNoShare, 1.F);
    }
    shares[route] = (std::max(votes[route], 0.F) + kProbeWeight * probed) * allowance(route) / least;
  }
  return votes;
}

}  // namespace turnout::routing
