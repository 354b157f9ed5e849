#include "routing/policy/out_of_fold.h"

#include <algorithm>
#include <cmath>

namespace turnout::routing {
namespace {

// What leaving early may cost, as a share of the rows.
constexpr double kExitHarm = 0.0015;
// Texts of no route hide among the least sure rows, and the rows seldom include any to show it.
constexpr double kMaxLeaving = 0.77;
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

struct Tally {
  std::size_t routed = 0;
  std::size_t wrong = 0;
  std::size_t negatives_routed = 0;
};

Tally tally(std::span<const OutOfFoldRow> rows, std::span<const float> exit_scores,
            const Thresholds& thresholds) {
  Tally counts;
  for (const OutOfFoldRow& row : rows) {
    const Prediction& prediction = row.predictions[answering_stage(row, exit_scores, thresholds)];
    if (verdict_of(thresholds, prediction) != Verdict::kRouted) continue;
    ++counts.routed;
    if (prediction.route != row.route) ++counts.wrong;
    if (row.route == kNoRoute) ++counts.negatives_routed;
  }
  return counts;
}

// The thresholds to try: `least`, then about `count` quantiles of the values above it.
std::vector<float> levels(std::span<const OutOfFoldRow> rows, float Prediction::* field, float least,
                          std::size_t count) {
  std::vector<float> values;
  for (const OutOfFoldRow& row : rows) {
    if (row.predictions.back().*field > least) values.push_back(row.predictions.back().*field);
  }
  std::sort(values.begin(), values.end());
  std::vector<float> chosen{least};
  for (std::size_t i = 0; i < values.size(); i += 1 + values.size() / count) chosen.push_back(values[i]);
  return chosen;
}

}  // namespace

std::size_t answering_stage(const OutOfFoldRow& row, std::span<const float> exit_scores,
                            const Thresholds& thresholds) {
  std::size_t stage = 0;
  while (stage < exit_scores.size() && !leaves_early(exit_scores[stage], thresholds, row.predictions[stage]))
    ++stage;
  return stage;
}

std::optional<float> fit_exit_score(std::span<const OutOfFoldRow> rows, std::size_t stage,
                                    const Thresholds& thresholds) {
  std::vector<const OutOfFoldRow*> surest;
  double in_scope = 0;
  for (const OutOfFoldRow& row : rows) {
    surest.push_back(&row);
    if (row.route != kNoRoute) ++in_scope;
  }
  const auto score = [stage](const OutOfFoldRow* row) { return row->predictions[stage].scope_score; };
  std::ranges::stable_sort(surest, std::greater(), score);

  std::optional<float> exit_score;
  double harm = 1;  // allows for one mistake that the rows happen not to show
  for (std::size_t i = 0; static_cast<double>(i) < kMaxLeaving * in_scope; ++i) {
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

ErrorBudget meet_error_budget(std::span<const OutOfFoldRow> rows, std::span<const float> exit_scores,
                              double max_error, Thresholds& thresholds) {
  ErrorBudget budget{.max_error = max_error, .rows = rows.size()};
  budget.negatives = std::ranges::count(rows, kNoRoute, &OutOfFoldRow::route);

  Thresholds trial = thresholds;
  const std::vector<float> confidences = levels(rows, &Prediction::confidence, thresholds.confidence, 400);
  // Confidence assumes that a text is in scope, so only a threshold on scope keeps negatives out.
  const std::vector<float> scopes =
      budget.negatives > 0 ? levels(rows, &Prediction::in_scope, 0, 40) : std::vector{0.F};
  std::size_t max_routed = 0;
  for (const float in_scope : scopes) {
    for (const float confidence : confidences) {
      trial.in_scope = in_scope;
      trial.confidence = confidence;
      const Tally counts = tally(rows, exit_scores, trial);
      const std::size_t routed = counts.routed - counts.negatives_routed;
      if (routed <= max_routed) break;
      if (binomial_cdf(counts.wrong, counts.routed, max_error) > kBudgetRisk) continue;
      max_routed = routed;
      thresholds = trial;
    }
  }
  budget.promised = max_routed > 0;
  if (!budget.promised)
    thresholds.confidence = std::max(thresholds.confidence, static_cast<float>(1 - max_error));
  if (budget.rows > budget.negatives) {
    const Tally counts = tally(rows, exit_scores, thresholds);
    budget.routed = static_cast<double>(counts.routed - counts.negatives_routed) /
                    static_cast<double>(budget.rows - budget.negatives);
  }
  return budget;
}

}  // namespace turnout::routing
