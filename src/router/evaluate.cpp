#include <algorithm>
#include <set>

#include "base/fail.h"
#include "policy/metrics.h"
#include "turnout/evaluation.h"
#include "turnout/router.h"

namespace turnout {
namespace {

constexpr int kRanksScored = 10;

std::vector<Decision> decide_all(const Router& router, std::span<const Example> examples,
                                 const ProgressCallback& progress) {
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
    for (Decision& decision : router.route_batch(batch, {.top_k = kRanksScored}))
      decisions.push_back(std::move(decision));
    if (progress) progress({"routing", decisions.size(), examples.size()});
    batch.clear();
    bytes = 0;
  }
  return decisions;
}

}  // namespace

Evaluation evaluate(const Router& router, std::span<const Example> examples,
                    const ProgressCallback& progress) {
  if (examples.empty()) fail("there are no examples to evaluate on");
  const std::vector<Decision> decisions = decide_all(router, examples, progress);

  std::vector<Outcome> outcomes;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    if (!examples[i].route) continue;
    Outcome& outcome = outcomes.emplace_back(Outcome{*examples[i].route, {}});
    if (decisions[i].tokens == 0) continue;  // its candidates are all equal, and rank nothing
    for (const Candidate& candidate : decisions[i].candidates) outcome.ranked.push_back(candidate.route);
  }
  Evaluation evaluation = score_outcomes(outcomes);

  const std::vector<std::string>& routes = router.info().routes;
  std::set<std::string> unknown;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const std::optional<std::string>& route = examples[i].route;
    if (!route) ++evaluation.negatives;
    if (decisions[i].verdict == Verdict::kRouted) ++(route ? evaluation.routed : evaluation.negatives_routed);
    if (decisions[i].truncated) ++evaluation.truncated;
    if (route && !std::binary_search(routes.begin(), routes.end(), *route)) unknown.insert(*route);
  }
  evaluation.unknown_routes.assign(unknown.begin(), unknown.end());
  return evaluation;
}

}  // namespace turnout
