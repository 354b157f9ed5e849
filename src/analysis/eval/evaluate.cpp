#include "analysis/eval/evaluate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"
#include "routing/policy/metrics.h"
#include "routing/router/outcome_method.h"
#include "routing/router/view.h"

namespace turnout::analysis {
namespace {

using routing::Outcome;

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

std::optional<std::string> value_of(const Example& example, const std::string& field) {
  if (field == "label") return example.route;
  for (const auto& [name, value] : example.fields) {
    if (name == field) return value;
  }
  return std::nullopt;
}

// Sorts numbers by their size, then other values, and last the group that has no value.
auto place_in_order(const GroupScore& group) {
  const std::string_view text = group.value ? std::string_view(*group.value) : "";
  const double number = to_number<double>(text).value_or(NAN);
  const bool is_number = std::isfinite(number);
  return std::tuple(!group.value, !is_number, is_number ? number : 0, text);
}

void add_groups(std::span<const Example> examples, std::span<const Outcome> outcomes,
                const std::string& field, std::vector<GroupScore>& groups) {
  if (std::ranges::find(groups, field, &GroupScore::field) != groups.end()) return;
  std::map<std::optional<std::string>, std::vector<Outcome>> members;
  for (std::size_t i = 0; i < examples.size(); ++i)
    members[value_of(examples[i], field)].push_back(outcomes[i]);
  for (const auto& [value, theirs] : members) {
    GroupScore& group = groups.emplace_back(score_group(theirs));
    group.field = field;
    group.value = value;
  }
  std::ranges::sort(std::span(groups).last(members.size()), {}, place_in_order);
}

}  // namespace

void check_field(std::span<const Example> examples, const std::string& field) {
  constexpr std::size_t kListedBytes = 200;
  std::set<std::string_view> names = {"label"};
  for (const Example& example : examples) {
    for (const auto& [name, value] : example.fields) names.insert(name);
  }
  if (names.contains(field)) return;
  fail("no example has a field '{}' to split the scores by; choose from: {}", excerpt(field),
       excerpt(fmt::to_string(fmt::join(names, ", ")), kListedBytes));
}

Evaluation score_decisions(const Router& router, std::span<const Example> examples,
                           std::vector<Decision> decisions, const std::vector<std::string>& by) {
  routing::refuse_outcome_router(router.info(), "be scored on labels",
                                 "give outcomes to evaluate_outcomes()");
  routing::require_labels(examples);
  std::vector<Outcome> outcomes(examples.size());
  std::ranges::transform(examples, decisions, outcomes.begin(), routing::outcome_of);
  Evaluation evaluation = score_outcomes(outcomes);
  for (const std::string& field : by) add_groups(examples, outcomes, field, evaluation.groups);
  if (routing::model_of(router) != nullptr) evaluation.left_at_layer = shares_by_layer(decisions);
  evaluation.also_in_training = router.count_trained_on(examples);

  const std::vector<std::string>& routes = router.info().routes;
  std::set<std::string> unknown;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const std::optional<std::string>& route = examples[i].route;
    const auto& own = examples[i].request.routes;
    if (route && !(own ? std::ranges::count(*own, *route, &RequestRoute::name) > 0
                       : std::ranges::binary_search(routes, *route)))
      unknown.insert(*route);
    if (decisions[i].truncated) ++evaluation.truncated;
    if (const auto& judgement = decisions[i].judge) evaluation.judgements.push_back(*judgement);
    if (const auto kind = mistake_in(outcomes[i])) {
      evaluation.mistakes.push_back({i, *kind, std::move(decisions[i])});
    }
  }
  evaluation.unknown_routes.assign(unknown.begin(), unknown.end());
  return evaluation;
}

}  // namespace turnout::analysis

namespace turnout {

Evaluation evaluate(const Router& router, std::span<const Example> examples, const ProgressCallback& progress,
                    const RouteOptions& options, const std::vector<std::string>& by) {
  if (examples.empty()) fail("there are no examples to evaluate on");
  for (const std::string& field : by) analysis::check_field(examples, field);
  RouteOptions ranked = options;
  ranked.top_k = analysis::kRanksScored;
  ranked.explain = false;
  return analysis::score_decisions(router, examples, routing::route_all(router, examples, ranked, progress),
                                   by);
}

}  // namespace turnout
