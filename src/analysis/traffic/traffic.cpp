#include "turnout/traffic.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "analysis/eval/sample.h"
#include "analysis/inspect/layer_means.h"
#include "analysis/traffic/drift.h"
#include "analysis/traffic/groups.h"
#include "analysis/traffic/route_names.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/phrases.h"
#include "routing/heads/fitter.h"
#include "routing/router/outcome_method.h"
#include "routing/router/view.h"
#include "routing/training/vocabulary_checks.h"

namespace turnout {

using namespace analysis;

namespace {

constexpr std::size_t kRowsForWhitening = 1500;

// Learning keeps the threshold of scope, but not the count of the rows that it was set on.
std::size_t rows_behind_threshold(const RouterInfo& info) {
  if (info.held_out + info.validated > 0 || info.unfitted == 0) return info.held_out + info.validated;
  const std::size_t fitted = info.examples - std::min(info.examples, info.unfitted);
  return fitted >= 2 * info.routes.size() ? std::min(fitted, routing::kEnoughHeldOut) : 0;
}

// Their order depends on their texts alone.
std::vector<Wording> distinct_rejected(std::span<const Example> requests,
                                       std::span<const Decision> decisions) {
  std::map<std::uint64_t, Wording> by_wording;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (decisions[i].verdict != Verdict::kOutOfScope || decisions[i].candidates.empty()) continue;
    const std::uint64_t key = fast_hash(wording_of(std::string(routing::text_of(requests[i].request))));
    ++by_wording.try_emplace(key, Wording{&requests[i].request, 0, decisions[i].candidates[0].route})
          .first->second.count;
  }
  const auto rejected = std::views::values(by_wording);
  return {rejected.begin(), rejected.end()};
}

std::vector<const Example*> pointers_to(std::span<const Example> examples) {
  std::vector<const Example*> pointers;
  for (const Example& example : examples) pointers.push_back(&example);
  return pointers;
}

// The cosines of all pairs add up to the product of two sums of unit vectors. 0 if there is only one route.
float cosine_between_routes(const routing::Matrix& vectors, const Rows& labels, std::size_t routes) {
  routing::Matrix sums(routes + 1, vectors.columns());  // the last is of all the rows
  std::vector<double> counts(routes + 1);
  for (std::size_t row = 0; row < labels.size(); ++row) {
    for (const std::size_t route : {labels[row], routes}) {
      std::ranges::transform(sums[route], vectors[row], sums[route].begin(), std::plus());
      ++counts[route];
    }
  }
  double cosines = 0;
  double pairs = 0;
  for (std::size_t route = 0; route <= routes; ++route) {
    const std::span<const float> sum = sums[route];
    const double sign = route == routes ? 1 : -1;
    cosines += sign * std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.);
    pairs += sign * counts[route] * counts[route];
  }
  return pairs > 0 ? static_cast<float>(cosines / pairs) : 0;
}

struct KnownSpace {
  routing::ExampleSpace space;
  float unrelated;  // the mean cosine of texts of two routes
};

// The whitening is fitted on known routes, so that it shrinks what varies within any route. Fitted on the
// rejected requests it would shrink what tells their groups apart.
KnownSpace fit_known_space(LayerMeans& means, std::span<const Example> known,
                           const ProgressCallback& progress) {
  const std::vector<Example> sample = balanced_sample(known, kRowsForWhitening, 0);
  Rows rows;
  Rows labels;
  std::map<std::string_view, std::size_t> routes;
  const std::size_t first = means.size();
  for (const std::size_t i : means.add(pointers_to(sample), "reading examples", progress)) {
    rows.push_back(first + rows.size());
    labels.push_back(routes.try_emplace(*sample[i].route, routes.size()).first->second);
  }
  // One row is trusted so little that its whitening is close to the identity.
  if (rows.empty()) rows = labels = {0};
  const std::size_t count = std::max<std::size_t>(routes.size(), 1);
  routing::ExampleSpace space = means.fit_space(rows, labels, count);
  const float unrelated = cosine_between_routes(means.place(space, rows), labels, count);
  return {std::move(space), std::max(unrelated, 0.F)};
}

std::vector<ProposedRoute> propose(const Router& router, std::vector<Wording> rejected,
                                   std::span<const Example> known, const ProgressCallback& progress) {
  std::vector<Example> requests;
  requests.reserve(rejected.size());
  for (const Wording& wording : rejected) requests.push_back({*wording.request, {}});
  LayerMeans means(router);
  rejected =
      routing::select(rejected, means.add(pointers_to(requests), "reading rejected requests", progress));
  if (rejected.empty()) return {};
  Rows rows(rejected.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto [space, unrelated] = fit_known_space(means, known, progress);
  std::vector<ProposedRoute> proposals;
  for (const Rows& members : groups_of(rejected, means.place(space, rows), unrelated, means.pool()))
    proposals.push_back(proposal_of(rejected, members));
  return proposals;
}

// `requests` have the route that they were given, if any.
void add_proposals(const Router& router, std::span<const Example> requests,
                   std::span<const Decision> decisions, std::span<const Example> examples,
                   const ProgressCallback& progress, TrafficReport& report) {
  std::vector<Wording> rejected = distinct_rejected(requests, decisions);
  if (rejected.size() > kMaxGrouped) {
    report.notes.push_back(
        fmt::format("Only {} of the {} distinct rejected texts were grouped.", kMaxGrouped, rejected.size()));
    std::ranges::stable_sort(rejected, std::greater(), &Wording::count);
    rejected.resize(kMaxGrouped);
  }
  const bool has_texts = !examples.empty() && has_text(examples[0].request);
  report.proposals = propose(router, std::move(rejected), has_texts ? examples : requests, progress);

  std::vector<std::string_view> background;
  for (const Example& request : requests) background.push_back(routing::text_of(request.request));
  std::ranges::sort(background);
  background.erase(std::unique(background.begin(), background.end()), background.end());
  for (const Example& example : examples.first(std::min(examples.size(), kTrafficSample))) {
    if (has_texts) background.push_back(routing::text_of(example.request));
  }
  name_proposals(report.proposals, background, router.info().routes);
  report.ungrouped = report.rejected;
  for (const ProposedRoute& proposal : report.proposals) report.ungrouped -= proposal.requests;
}

}  // namespace

TrafficReport survey(const Router& router, const Traffic& traffic, std::span<const Example> examples,
                     const ProgressCallback& progress) {
  routing::refuse_outcome_router(router.info(), "propose routes",
                                 "use `turnout route --input` to see where the traffic goes");
  routing::require_labels(examples);
  if (routing::model_of(router) == nullptr)
    fail("the router asks an LLM, and has no model to group traffic with; train one that has");
  std::vector<Example> requests;
  for (const Request& request : traffic.requests) {
    if (has_text(request)) requests.push_back({request, std::nullopt});
  }
  if (requests.empty()) fail("no request of the traffic has a text; give some that have");
  const std::vector<Example> stored = examples.empty() ? stored_rows(router) : std::vector<Example>();
  if (examples.empty()) examples = stored;

  TrafficReport report;
  report.requests = requests.size();
  report.total = std::max(traffic.total, requests.size());
  if (traffic.bad_rows > 0) {
    report.notes.push_back(fmt::format("Skipped {}; the first is {}", counted(traffic.bad_rows, "bad row"),
                                       traffic.first_error));
  }
  std::vector<std::string_view> texts;
  texts.reserve(requests.size());
  for (const Example& request : requests) texts.push_back(routing::text_of(request.request));
  if (const auto advice = routing::language_advice(texts, "requests", routing::model_of(router)->model))
    report.notes.push_back(fmt::format("Advice: {}.", *advice));
  std::map<std::string, RouteCounts> counts;
  for (const Example& example : examples) {
    if (example.route) ++counts[*example.route].examples;
  }
  const std::vector<Decision> decisions = routing::route_all(router, requests, {.top_k = 1}, progress);
  for (std::size_t i = 0; i < decisions.size(); ++i) {
    requests[i].route = decisions[i].route;
    if (decisions[i].verdict == Verdict::kAmbiguous) ++report.ambiguous;
    if (decisions[i].verdict == Verdict::kOutOfScope) {
      ++report.rejected;
    } else {
      ++counts[decisions[i].candidates.at(0).route].requests;
    }
  }
  test_rejection_rate(rows_behind_threshold(router.info()), report);
  test_route_mix(counts, report);
  add_proposals(router, requests, decisions, examples, progress, report);
  return report;
}

}  // namespace turnout
