#include "routing/training/gate.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "routing/policy/metrics.h"
#include "routing/router/view.h"

namespace turnout::routing {
namespace {

// How far the share that is routed right may fall, beyond the misroutes that it spares. Accuracy counts first
// candidates, and a router can get those right and still route nothing.
constexpr double kMaxCoverageLoss = 0.1;
// Chance gives a loss of this many standard errors one time in twenty.
constexpr double kClearLoss = 1.645;
constexpr double kRoundingError = 1e-9;

struct Trial {
  std::vector<Outcome> outcomes;
  Evaluation scores;
};

Trial try_on(const Router& router, std::span<const Example> examples, const ProgressCallback& progress) {
  if (examples.empty()) fail("there are no examples to evaluate on");
  const std::vector<Decision> decisions = route_all(router, examples, {.top_k = 1}, progress);
  std::vector<Outcome> outcomes(examples.size());
  std::ranges::transform(examples, decisions, outcomes.begin(), outcome_of);
  Evaluation scores = score_outcomes(outcomes);
  return {std::move(outcomes), std::move(scores)};
}

double overall_accuracy(const Evaluation& scores) {
  const double right = std::round(scores.accuracy * static_cast<double>(scores.examples)) +
                       static_cast<double>(scores.negatives - scores.negatives_routed);
  return right / static_cast<double>(scores.examples + scores.negatives);
}

// A right routing and a misroute cancel out, as they do for a router that routes from a certainty of a half.
int worth_of(const Outcome& outcome) {
  if (outcome.verdict != Verdict::kRouted) return 0;
  return mistake_in(outcome) ? -1 : 1;
}

struct Loss {
  double rows = 0;
  double standard_error = 0;  // if each change had been as likely to go the other way
};

Loss loss_between(const Trial& was, const Trial& is) {
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < was.outcomes.size(); ++i) {
    const int loss = worth_of(was.outcomes[i]) - worth_of(is.outcomes[i]);
    sum += loss;
    squares += loss * loss;
  }
  return {sum, std::sqrt(squares)};
}

std::size_t misrouted(const RoutingCounts& counts) {
  return counts.routed_wrong + counts.negatives_routed;
}

double promised_error(const Router& router) {
  const std::optional<ErrorBudget>& budget = router.info().budget;
  return budget && budget->promised ? budget->max_error : 1;
}

// Whoever tightens the error budget has chosen to route less, and is right to if the old router exceeds it.
bool buys_a_tighter_budget(const Router& before, const Router& after, const Trial& was, const Trial& is) {
  const double error_before = was.scores.routed_error.value_or(0);
  return promised_error(after) < std::min(promised_error(before), error_before) &&
         is.scores.routed_error.value_or(1) < error_before;
}

}  // namespace

GateResult check_replacement(const Router& before, const Router& after, std::span<const Example> examples,
                             const Gate& gate, const ProgressCallback& progress) {
  const Trial was = try_on(before, examples, progress);
  const Trial is = same_router(before, after) ? was : try_on(after, examples, progress);
  const RoutingCounts& old_counts = was.scores.routing;
  const RoutingCounts& counts = is.scores.routing;
  GateResult result{
      examples.size(), overall_accuracy(was.scores), overall_accuracy(is.scores), std::nullopt, old_counts,
      counts};

  const std::string rows =
      gate.is_server ? "the check file" : fmt::format("{} held-out examples", examples.size());
  const char* const old_router = gate.is_server ? "the router in use" : "the router";
  const double needed = std::max(result.before - gate.tolerance, gate.min_accuracy);
  const Loss loss = loss_between(was, is);
  const auto clearly_exceeds = [&](double share, std::size_t whole) {
    return loss.rows > share * static_cast<double>(whole) + kRoundingError &&
           loss.rows > kClearLoss * loss.standard_error;
  };
  if (result.after < needed - kRoundingError) {
    result.refusal = fmt::format("it gets {:.1f}% of {} right, where {} gets {:.1f}%", 100 * result.after,
                                 rows, old_router, 100 * result.before);
    if (gate.is_server) *result.refusal += fmt::format(" and {:.1f}% is needed", 100 * needed);
  } else if (misrouted(counts) > misrouted(old_counts) && clearly_exceeds(gate.tolerance, examples.size())) {
    result.refusal =
        fmt::format("it misroutes {} of {} and routes {} right, where {} misroutes {} and routes {} right",
                    misrouted(counts), rows, counts.routed_right, old_router, misrouted(old_counts),
                    old_counts.routed_right);
  } else if (counts.routed_right < old_counts.routed_right &&
             clearly_exceeds(std::max(gate.tolerance, kMaxCoverageLoss), counts.examples) &&
             !buys_a_tighter_budget(before, after, was, is)) {
    result.refusal =
        fmt::format("it routes {} of {} right and misroutes {}, where {} routes {} right and misroutes {}",
                    counts.routed_right, rows, misrouted(counts), old_router, old_counts.routed_right,
                    misrouted(old_counts));
    if (counts.negatives == 0)
      *result.refusal += "; if it is meant to be more careful, check it on requests of no route too";
  }
  return result;
}

RoutingCounts routing_on(const Router& router, std::span<const Example> examples,
                         const ProgressCallback& progress) {
  return try_on(router, examples, progress).scores.routing;
}

double routed_error_on(const Router& router, std::span<const Example> examples,
                       const ProgressCallback& progress) {
  std::set<std::pair<std::int64_t, std::optional<std::string>>> seen;
  std::vector<Example> distinct;
  for (const Example& example : examples) {
    if (seen.emplace(hash_of(example.request), example.route).second) distinct.push_back(example);
  }
  return try_on(router, distinct, progress).scores.routed_error.value_or(0);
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
