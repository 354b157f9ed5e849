#include "routing/policy/out_of_fold.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace turnout::routing {
namespace {

// What leaving early may cost, as a share of the rows.
constexpr double kExitHarm = 0.0015;
// Texts of no route hide among the least sure rows, and the rows seldom include any to show it.
constexpr double kMaxLeaving = 0.77;
// The share of the near misses that may get past the last stage by leaving early.
constexpr double kMaxSlipping = 0.05;
constexpr double kBudgetRisk = 0.1;

// A gain counts half, since gains and losses are both mostly luck and only one of them is safe to believe.
double harm_of_leaving(const OutOfFoldRow& row, std::size_t stage, const Thresholds& thresholds) {
  const Prediction& last = row.predictions.back();
  const Verdict verdict = verdict_of(thresholds, last);
  if (row.route == kNoRoute) return verdict == Verdict::kRouted ? 0 : 1;
  const bool early_is_right = row.predictions[stage].route == row.route;
  const bool last_is_right = last.route == row.route;
  // A row that the last stage would reject stands for the texts of no route that would slip through.
  if (verdict == Verdict::kOutOfScope || (last_is_right && !early_is_right)) return 1;
  return early_is_right && !last_is_right ? -0.5 : 0;
}

// The thresholds to try: `least`, then some quantiles of the certainties above it.
std::vector<float> levels(std::span<const OutOfFoldRow> rows, float least) {
  constexpr std::size_t kLevels = 400;
  std::vector<float> values;
  for (const OutOfFoldRow& row : rows) {
    if (row.predictions.back().certainty > least) values.push_back(row.predictions.back().certainty);
  }
  std::sort(values.begin(), values.end());
  std::vector<float> chosen{least};
  for (std::size_t i = 0; i < values.size(); i += 1 + values.size() / kLevels) chosen.push_back(values[i]);
  return chosen;
}

// The lowest scope score at which few of the near misses leave early that the last stage would have stopped.
float score_that_holds(std::span<const OutOfFoldRow> near_misses, std::size_t stage,
                       const Thresholds& thresholds) {
  std::vector<float> slipping;
  for (const OutOfFoldRow& row : near_misses) {
    if (verdict_of(thresholds, row.predictions[stage]) == Verdict::kRouted &&
        verdict_of(thresholds, row.predictions.back()) != Verdict::kRouted)
      slipping.push_back(row.predictions[stage].scope_score);
  }
  std::ranges::sort(slipping, std::greater());
  const auto allowed = static_cast<std::size_t>(kMaxSlipping * static_cast<double>(near_misses.size()));
  return allowed < slipping.size() ? slipping[allowed] : std::numeric_limits<float>::lowest();
}

}  // namespace

std::size_t answering_stage(const OutOfFoldRow& row, std::span<const float> exit_scores,
                            const Thresholds& thresholds) {
  std::size_t stage = 0;
  while (stage < exit_scores.size() && !leaves_early(exit_scores[stage], thresholds, row.predictions[stage]))
    ++stage;
  return stage;
}

RoutingCounts count_routing(std::span<const OutOfFoldRow> rows, std::span<const float> exit_scores,
                            const Thresholds& thresholds) {
  RoutingCounts counts;
  for (const OutOfFoldRow& row : rows) {
    ++(row.route == kNoRoute ? counts.negatives : counts.examples);
    const Prediction& prediction = row.predictions[answering_stage(row, exit_scores, thresholds)];
    if (verdict_of(thresholds, prediction) != Verdict::kRouted) continue;
    if (row.route == kNoRoute) {
      ++counts.negatives_routed;
    } else {
      ++(prediction.route == row.route ? counts.routed_right : counts.routed_wrong);
    }
  }
  return counts;
}

std::optional<float> fit_exit_score(std::span<const OutOfFoldRow> rows,
                                    std::span<const OutOfFoldRow> near_misses, std::size_t stage,
                                    const Thresholds& thresholds) {
  std::vector<const OutOfFoldRow*> surest;
  double in_scope = 0;
  for (const OutOfFoldRow& row : rows) {
    surest.push_back(&row);
    if (row.route != kNoRoute) ++in_scope;
  }
  const auto score = [stage](const OutOfFoldRow* row) { return row->predictions[stage].scope_score; };
  std::ranges::stable_sort(surest, std::greater(), score);

  const float lowest = score_that_holds(near_misses, stage, thresholds);
  std::optional<float> exit_score;
  double harm = 1;  // allows for one mistake that the rows happen not to show
  for (std::size_t i = 0; static_cast<double>(i) < kMaxLeaving * in_scope && score(surest[i]) > lowest; ++i) {
    harm += harm_of_leaving(*surest[i], stage, thresholds);
    const bool ends_a_tie = i + 1 == surest.size() || score(surest[i + 1]) < score(surest[i]);
    if (ends_a_tie && harm <= kExitHarm * in_scope) exit_score = score(surest[i]);
  }
  return exit_score;
}

double binomial_cdf(std::size_t errors, std::size_t trials, double rate) {
  double log_term = static_cast<double>(trials) * std::log1p(-rate);
  double sum = std::exp(log_term);
  for (std::size_t k = 1; k <= errors; ++k) {
    log_term += std::log(static_cast<double>(trials - k + 1) / static_cast<double>(k) * rate / (1 - rate));
    sum += std::exp(log_term);
  }
  return sum;
}

bool can_promise(std::size_t errors, std::size_t routed, double max_error) {
  return errors < routed && binomial_cdf(errors, routed, max_error) <= kBudgetRisk;
}

ErrorBudget meet_error_budget(std::span<const OutOfFoldRow> rows, std::span<const float> exit_scores,
                              double max_error, Thresholds& thresholds) {
  ErrorBudget budget{.max_error = max_error, .rows = rows.size()};
  budget.negatives = std::ranges::count(rows, kNoRoute, &OutOfFoldRow::route);

  Thresholds trial = thresholds;
  for (const float certainty : levels(rows, thresholds.certainty)) {
    trial.certainty = certainty;
    const RoutingCounts counts = count_routing(rows, exit_scores, trial);
    const std::size_t wrong = counts.routed_wrong + counts.negatives_routed;
    budget.promised = can_promise(wrong, counts.routed_right + wrong, max_error);
    if (budget.promised) break;
  }
  thresholds.certainty =
      budget.promised ? trial.certainty : std::max(thresholds.certainty, static_cast<float>(1 - max_error));
  if (const RoutingCounts counts = count_routing(rows, exit_scores, thresholds); counts.examples > 0) {
    budget.routed =
        static_cast<double>(counts.routed_right + counts.routed_wrong) / static_cast<double>(counts.examples);
  }
  return budget;
}

}  // namespace turnout::routing
