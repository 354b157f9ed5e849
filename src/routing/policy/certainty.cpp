#include "routing/policy/certainty.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "routing/policy/logistic.h"

namespace turnout::routing {
namespace {

// Folds are only a likeness of traffic, so they count as this many rows at the most.
constexpr double kMaxWorthOfFolds = 300;
// A real near miss is nearer to some route than a route that was left out is, so those count for more.
constexpr double kWeightOfNearMisses = 1.6;
// From this many rows of no route, validation examples show their own share, and need no near misses.
constexpr double kEnoughNegatives = 20;
constexpr std::size_t kMinRowsForQuantile = 6;

// The share of right answers that may be withheld for looking like near misses. A router with a few examples
// a route meets much that it was never meant for. One with hundreds was built from its traffic.
double max_withheld(double rows_per_route) {
  return std::clamp(1.8 / std::max(rows_per_route, 1.0), 0.01, 0.15);
}

// A few terse examples are mostly one another's words, and traffic lies further from them than the folds
// show. This is added to the log-odds.
float allowance_for_new_wording(double tokens_per_route) {
  constexpr double kAmpleTokens = 100;
  return static_cast<float>(1.5 *
                            std::clamp(std::log(kAmpleTokens / std::max(tokens_per_route, 1.0)), 0.0, 1.0));
}

// Traffic is less like a few examples than they are like each other, so the evidence says less than it does
// in the folds. This scales the log-odds about the point at which a confident text is just routed.
void temper(std::vector<float>& weights, double rows_per_route) {
  constexpr double kFewRows = 12;
  constexpr float kJustRouted = 0.5F;
  const auto scale = static_cast<float>(1 - 0.25 * kFewRows / std::max(rows_per_route, kFewRows));
  for (float& weight : weights) weight *= scale;
  weights.back() += (1 - scale) * kJustRouted;
}

std::size_t count_negatives(std::span<const HeldOut> rows) {
  return std::ranges::count(rows, kNoRoute, &HeldOut::route);
}

void observe(std::span<const HeldOut> rows, double weight, std::vector<Observation>& observations) {
  for (const HeldOut& row : rows) {
    // A refusal is as near to its route as a request is, and is stopped by other means.
    if (!row.scores.is_exact_match && row.scores.stance != Stance::kDeclines)
      observations.push_back({row.scores.scope_evidence, row.route != kNoRoute, weight});
  }
}

// The bias at which a share of the chosen rows has less than even odds. None if they are too few to tell.
template <typename IsChosen>
std::optional<float> bias_that_stops(double share, std::span<const HeldOut> rows, const IsChosen& is_chosen,
                                     std::span<const float> weights) {
  std::vector<double> odds;
  for (const HeldOut& row : rows) {
    if (is_chosen(row)) odds.push_back(log_odds_of(weights, row.scores.scope_evidence));
  }
  if (odds.size() < kMinRowsForQuantile) return std::nullopt;
  std::ranges::sort(odds);
  return static_cast<float>(weights.back() -
                            odds[static_cast<std::size_t>(share * static_cast<double>(odds.size()))]);
}

// Near misses stand in for texts of no route, and together weigh `stand_in` times their usual amount.
std::vector<float> fit_on(std::span<const HeldOut> rows, double weight, std::span<const HeldOut> near_misses,
                          double stand_in, std::span<const WeightPrior> priors, double rows_per_route) {
  std::vector<Observation> observations;
  observe(rows, weight, observations);
  if (stand_in <= 0) return fit_logistic(observations, priors);
  const auto labelled = static_cast<double>(rows.size() - count_negatives(rows));
  observe(near_misses,
          stand_in * kWeightOfNearMisses * weight * labelled /
              static_cast<double>(std::max<std::size_t>(near_misses.size(), 1)),
          observations);
  std::vector<float> weights = fit_logistic(observations, priors);
  const auto is_right = [](const HeldOut& row) { return best_route(row.scores) == row.route; };
  if (const auto least = bias_that_stops(max_withheld(rows_per_route), rows, is_right, weights))
    weights.back() = std::max(weights.back(), *least);
  return weights;
}

}  // namespace

std::array<KeptOut, 2> kept_out_by(const FittedHead& fitted) {
  // The folds' near misses are as near to the examples as those are to each other, so real ones are better.
  const bool has_own = static_cast<double>(count_negatives(fitted.validation)) >= kEnoughNegatives;
  return {{{has_own ? fitted.validation : fitted.near_misses, 0.5}, {fitted.noise, 0.85}}};
}

std::vector<float> fit_certainty(const FittedHead& fitted) {
  const double weight =
      kMaxWorthOfFolds / std::max(static_cast<double>(fitted.held_out.size()), kMaxWorthOfFolds);
  std::vector<float> on_folds =
      fit_on(fitted.held_out, weight, fitted.near_misses, 1, fitted.certainty_prior, fitted.rows_per_route);
  on_folds.back() += fitted.share_of_wording_unseen * allowance_for_new_wording(fitted.tokens_per_route);
  if (!fitted.held_out.empty()) temper(on_folds, fitted.rows_per_route);
  if (fitted.validation.empty()) return on_folds;

  const double stand_in = 1 - static_cast<double>(count_negatives(fitted.validation)) / kEnoughNegatives;
  std::vector<float> weights = fit_on(fitted.validation, 1, fitted.validation_near_misses, stand_in,
                                      centred_on(fitted.certainty_prior, on_folds), fitted.rows_per_route);
  const auto has_no_route = [](const HeldOut& row) { return row.route == kNoRoute; };
  for (const auto& [rows, share] : kept_out_by(fitted)) {
    if (const auto most = bias_that_stops(share, rows, has_no_route, weights))
      weights.back() = std::min(weights.back(), std::max(*most, on_folds.back()));
  }
  return weights;
}

}  // namespace turnout::routing
