#include "routing/training/gate.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/fail.h"
#include "routing/policy/metrics.h"
#include "routing/router/view.h"

namespace turnout::routing {
namespace {

// How far the share that is routed may fall. Accuracy counts first candidates, and a router can get those
// right and still route nothing.
constexpr double kMaxCoverageLoss = 0.1;
constexpr double kRoundingError = 1e-9;

Evaluation score_on(const Router& router, std::span<const Example> examples,
                    const ProgressCallback& progress) {
  if (examples.empty()) fail("there are no examples to evaluate on");
  const std::vector<Decision> decisions = route_all(router, examples, {.top_k = 1}, progress);
  std::vector<Outcome> outcomes(examples.size());
  std::ranges::transform(examples, decisions, outcomes.begin(), outcome_of);
  return score_outcomes(outcomes);
}

double overall_accuracy(const Evaluation& scores) {
  const double right = std::round(scores.accuracy * static_cast<double>(scores.examples)) +
                       static_cast<double>(scores.negatives - scores.negatives_routed);
  return right / static_cast<double>(scores.examples + scores.negatives);
}

// The share of the examples with a route that count as routed.
double coverage(const Evaluation& scores, const Gate& gate) {
  const double rightly = std::round(static_cast<double>(scores.routed + scores.negatives_routed) *
                                    (1 - scores.routed_error.value_or(0)));
  return (gate.is_server ? static_cast<double>(scores.routed) : rightly) /
         static_cast<double>(std::max<std::size_t>(scores.examples, 1));
}

}  // namespace

GateResult check_replacement(const Router& before, const Router& after, std::span<const Example> examples,
                             const Gate& gate, const ProgressCallback& progress) {
  const Evaluation was = score_on(before, examples, progress);
  const Evaluation is = same_router(before, after) ? was : score_on(after, examples, progress);
  GateResult result{examples.size(), overall_accuracy(was), overall_accuracy(is)};

  const std::string rows =
      gate.is_server ? "the check file" : fmt::format("{} held-out examples", examples.size());
  const char* const old_router = gate.is_server ? "the router in use" : "the router";
  const double needed = std::max(result.before - gate.tolerance, gate.min_accuracy);
  const double coverage_loss = coverage(was, gate) - coverage(is, gate);
  if (result.after < needed - kRoundingError) {
    result.refusal = fmt::format("it gets {:.1f}% of {} right, where {} gets {:.1f}%", 100 * result.after,
                                 rows, old_router, 100 * result.before);
    if (gate.is_server) *result.refusal += fmt::format(" and {:.1f}% is needed", 100 * needed);
  } else if (coverage_loss > std::max(gate.tolerance, kMaxCoverageLoss) + kRoundingError) {
    result.refusal =
        fmt::format("it routes {:.1f}% of {}{}, where {} routes {:.1f}%", 100 * coverage(is, gate), rows,
                    gate.is_server ? "" : " rightly", old_router, 100 * coverage(was, gate));
  }
  return result;
}

double routed_error_on(const Router& router, std::span<const Example> examples,
                       const ProgressCallback& progress) {
  std::set<std::pair<std::int64_t, std::optional<std::string>>> seen;
  std::vector<Example> distinct;
  for (const Example& example : examples) {
    if (seen.emplace(hash_of(example.request), example.route).second) distinct.push_back(example);
  }
  return score_on(router, distinct, progress).routed_error.value_or(0);
}

std::optional<std::string> budget_broken_by_corrections(const Router& fitted,
                                                        std::span<const Example> validation,
                                                        const ProgressCallback& progress) {
  const std::optional<ErrorBudget>& budget = fitted.info().budget;
  if (!budget || !budget->promised || validation.empty() || fitted.info().corrections == 0)
    return std::nullopt;
  const double error = routed_error_on(fitted, validation, progress);
  if (error <= budget->max_error) return std::nullopt;
  return fmt::format(
      "with its corrections, {:.1f}% of the validation examples that it routes go wrong, and the budget is "
      "{:g}%; look for wrong corrections",
      100 * error, 100 * budget->max_error);
}

}  // namespace turnout::routing
