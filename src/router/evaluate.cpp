#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "policy/metrics.h"
#include "turnout/evaluation.h"
#include "turnout/router.h"

namespace turnout {
namespace {

constexpr int kRanksScored = 10;

std::vector<Decision> decide_all(const Router& router, std::span<const Example> examples,
                                 const ProgressCallback& progress, RouteOptions options) {
  options.top_k = kRanksScored;
  options.explain = false;
  // Batches are cut by bytes so that progress comes about as often for long texts as for short ones.
  constexpr std::size_t kBatchBytes = std::size_t{32} << 10;
  constexpr std::size_t kLeastBatch = 16;
  std::vector<Decision> decisions;
  std::vector<Request> batch;
  std::size_t bytes = 0;
  for (const Example& example : examples) {
    batch.push_back(example.request);
    for (const Message& message : example.request.messages) bytes += message.content.size();
    if ((bytes < kBatchBytes || batch.size() < kLeastBatch) && &example != &examples.back()) continue;
    for (Decision& decision : router.route_batch(batch, options)) decisions.push_back(std::move(decision));
    if (progress) progress({"routing", decisions.size(), examples.size()});
    batch.clear();
    bytes = 0;
  }
  return decisions;
}

Outcome outcome_of(const Example& example, const Decision& decision) {
  Outcome outcome{example.route, {}, decision.verdict, 0, decision.in_scope};
  if (decision.tokens == 0) return outcome;  // its candidates are all equal, and rank nothing
  outcome.confidence = decision.confidence;
  for (const Candidate& candidate : decision.candidates) outcome.ranked.push_back(candidate.route);
  return outcome;
}

std::map<int, double> shares_by_layer(std::span<const Decision> decisions) {
  std::map<int, double> shares;
  double total = 0;
  for (const Decision& decision : decisions) {
    if (decision.tokens == 0) continue;
    ++shares[decision.layers];
    ++total;
  }
  for (auto& [layer, share] : shares) share /= total;
  return shares;
}

}  // namespace

Evaluation evaluate(const Router& router, std::span<const Example> examples, const ProgressCallback& progress,
                    const RouteOptions& options) {
  if (examples.empty()) fail("there are no examples to evaluate on");
  std::vector<Decision> decisions = decide_all(router, examples, progress, options);

  std::vector<Outcome> outcomes;
  outcomes.reserve(examples.size());
  for (std::size_t i = 0; i < examples.size(); ++i) outcomes.push_back(outcome_of(examples[i], decisions[i]));
  Evaluation evaluation = score_outcomes(outcomes);
  evaluation.left_at_layer = shares_by_layer(decisions);
  evaluation.also_in_training = router.count_trained_on(examples);

  const std::vector<std::string>& routes = router.info().routes;
  std::set<std::string> unknown;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const std::optional<std::string>& route = examples[i].route;
    if (route && !std::binary_search(routes.begin(), routes.end(), *route)) unknown.insert(*route);
    if (decisions[i].truncated) ++evaluation.truncated;
    if (const auto kind = mistake_in(outcomes[i])) {
      evaluation.mistakes.push_back({i, *kind, std::move(decisions[i])});
    }
  }
  evaluation.unknown_routes.assign(unknown.begin(), unknown.end());
  return evaluation;
}

}  // namespace turnout
