#include "turnout/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <ranges>
#include <utility>

#include "analysis/eval/sample.h"
#include "analysis/inspect/label_check.h"
#include "analysis/inspect/route_pairs.h"
#include "base/hash.h"
#include "base/phrases.h"
#include "base/utf8.h"
#include "routing/heads/fitter.h"
#include "routing/router/outcome_method.h"

namespace turnout {

using namespace analysis;

namespace {

// Two routes overlap if this many rows are confused, and on average this share of each.
constexpr std::size_t kMinConfused = 3;
constexpr double kOverlapShare = 0.1;
// A route is thin with fewer than the first number of examples, or than a fifth of the median up to the
// second.
constexpr std::size_t kMinExamples = 5;
constexpr std::size_t kAlwaysEnough = 20;

// Examples of one wording and one route. They are held out together, so that none vouches for another.
struct Row {
  std::size_t route = 0;
  std::vector<const Example*> copies{};
};

struct Routes {
  std::vector<std::string> names;  // those that have examples, sorted
  std::vector<Row> rows;           // by route, and then in a seeded order that depends on their texts alone
};

Routes gather(std::span<const Example> examples, bool has_texts, unsigned seed) {
  std::map<std::string_view, std::map<std::uint64_t, std::vector<const Example*>>> found;
  for (const Example& example : examples) {
    if (!example.route || (has_texts && !has_text(example.request))) continue;
    auto& wordings = found[*example.route];
    wordings[has_texts ? fast_hash(wording_of(example.request), seed) : wordings.size()].push_back(&example);
  }
  Routes routes;
  for (auto& [name, wordings] : found) {
    for (auto& [order, copies] : wordings) routes.rows.push_back({routes.names.size(), std::move(copies)});
    routes.names.emplace_back(name);
  }
  return routes;
}

std::vector<std::size_t> count_by_route(std::span<const Row> rows, std::size_t routes) {
  std::vector<std::size_t> counts(routes);
  for (const Row& row : rows) ++counts[row.route];
  return counts;
}

// Takes rows from the routes in turn, and keeps the order.
std::vector<Row> sample_rows(const std::vector<Row>& rows, std::size_t max_rows) {
  std::vector<std::pair<std::size_t, std::size_t>> turns;
  turns.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    turns.emplace_back(i > 0 && rows[i].route == rows[i - 1].route ? turns.back().first + 1 : 0, i);
  }
  std::ranges::sort(turns);
  std::vector<std::size_t> taken;
  for (std::size_t i = 0; i < std::min(max_rows, turns.size()); ++i) taken.push_back(turns[i].second);
  std::ranges::sort(taken);
  return routing::select(rows, taken);
}

std::vector<Conflict> find_conflicts(std::span<const Example> examples) {
  std::map<std::string, std::vector<const Example*>> by_wording;
  for (const Example& example : examples) {
    if (has_text(example.request)) by_wording[wording_of(example.request)].push_back(&example);
  }
  std::vector<Conflict> conflicts;
  for (const auto& [wording, copies] : by_wording) {
    const auto differs = [first = copies[0]](const Example* copy) { return copy->route != first->route; };
    if (std::ranges::none_of(copies, differs)) continue;
    Conflict& conflict = conflicts.emplace_back();
    for (const Example* copy : copies) conflict.examples.push_back(*copy);
  }
  return conflicts;
}

std::vector<ThinRoute> find_thin_routes(const Routes& routes, const std::vector<std::string>& of_router) {
  std::vector<std::size_t> counts = count_by_route(routes.rows, routes.names.size());
  std::map<std::string, std::size_t> by_name;
  for (const std::string& name : of_router) by_name[name] = 0;
  for (std::size_t route = 0; route < counts.size(); ++route) by_name[routes.names[route]] = counts[route];
  std::ranges::sort(counts);
  const std::size_t median = counts.empty() ? 0 : counts[counts.size() / 2];
  const std::size_t wanted = std::clamp(median / 5, kMinExamples, kAlwaysEnough);
  std::vector<ThinRoute> thin;
  for (const auto& [name, count] : by_name) {
    if (count < wanted) thin.push_back({name, count, wanted});
  }
  std::ranges::stable_sort(thin, std::greater(),
                           [](const ThinRoute& route) { return route.wanted - route.examples; });
  return thin;
}

std::vector<std::string> wordings_of(const Routes& routes, std::size_t route) {
  std::vector<std::string> wordings;
  for (const Row& row : std::ranges::equal_range(routes.rows, route, {}, &Row::route))
    wordings.push_back(wording_of(row.copies[0]->request));
  return wordings;
}

// `checks` are sorted by falling lead.
std::vector<Overlap> find_overlaps(const Routes& routes, std::span<const LabelCheck> checks) {
  struct Pair {
    Overlap overlap;
    double share = 0;
  };
  const std::vector<std::size_t> counts = count_by_route(routes.rows, routes.names.size());
  std::map<std::pair<std::size_t, std::size_t>, Pair> pairs;
  for (const LabelCheck& check : checks) {
    if (check.lead <= 0 || check.is_mislabel) continue;
    const Row& row = routes.rows[check.row];
    const auto [a, b] = std::minmax(row.route, check.rival);
    Pair& pair = pairs[{a, b}];
    if (pair.overlap.confused == 0) {
      pair.overlap = {routes.names[a], routes.names[b], counts[a] + counts[b], 0, *row.copies[0]};
    }
    ++pair.overlap.confused;
    pair.share += 0.5 / static_cast<double>(counts[row.route]);
  }
  std::multimap<double, Overlap, std::greater<>> by_share;
  for (auto& [key, pair] : pairs) {
    if (pair.overlap.confused < kMinConfused || pair.share < kOverlapShare) continue;
    compare_words(wordings_of(routes, key.first), wordings_of(routes, key.second), pair.overlap);
    by_share.emplace(pair.share, std::move(pair.overlap));
  }
  const auto overlaps = std::views::values(by_share);
  return {overlaps.begin(), overlaps.end()};
}

void check_rows(const Router& router, Routes routes, const AdviceOptions& options,
                const ProgressCallback& progress, Advice& advice) {
  const std::vector<std::size_t> counts = count_by_route(routes.rows, routes.names.size());
  const auto is_enough = [](std::size_t count) { return count >= kMinExamplesToCheck; };
  if (counts.size() < 2 || std::ranges::none_of(counts, is_enough)) {
    advice.notes.push_back(fmt::format(
        "Looking for mislabels and overlaps needs two routes with examples, and {} or more in one.",
        kMinExamplesToCheck));
    return;
  }
  if (!std::ranges::all_of(counts, is_enough)) {
    advice.notes.push_back(fmt::format("The labels of a route with fewer than {} examples are not checked.",
                                       kMinExamplesToCheck));
  }
  if (routes.rows.size() > options.most_checked) {
    advice.notes.push_back(fmt::format(
        "Only a sample of {} distinct examples was read; another seed takes another.", options.most_checked));
    routes.rows = sample_rows(routes.rows, options.most_checked);
  }
  std::vector<const Example*> examples;
  examples.reserve(routes.rows.size());
  for (const Row& row : routes.rows) examples.push_back(row.copies[0]);
  LayerMeans means(router);
  routes.rows = routing::select(routes.rows, means.add(examples, "reading labelled examples", progress));
  std::vector<std::size_t> labels;
  labels.reserve(routes.rows.size());
  for (const Row& row : routes.rows) labels.push_back(row.route);

  std::vector<LabelCheck> checks = check_labels(means, labels, routes.names.size(), progress);
  std::ranges::stable_sort(checks, std::greater(), &LabelCheck::lead);
  for (const LabelCheck& check : checks) {
    for (const Example* copy : routes.rows[check.row].copies) {
      ++advice.checked;
      if (check.is_mislabel) advice.mislabels.push_back({*copy, routes.names[check.rival], check.wrong});
    }
  }
  std::ranges::stable_sort(advice.mislabels, std::greater(), &Mislabel::probability);
  advice.overlaps = find_overlaps(routes, checks);
  const auto is_undecided = [](const Overlap& overlap) {
    return !overlap.is_duplicate && is_often_confused(overlap) && overlap.examples < 2 * kMinExamplesToMerge;
  };
  if (std::ranges::any_of(advice.overlaps, is_undecided)) {
    advice.notes.push_back(fmt::format(
        "It takes {} examples of each route to tell two close routes from one route under two names.",
        kMinExamplesToMerge));
  }
}

constexpr std::size_t kNamed = 5;

std::string thin_step(std::span<const ThinRoute> thin) {
  std::string names;
  for (const ThinRoute& route : thin.first(std::min(thin.size(), kNamed))) {
    names += fmt::format("{}{} to '{}'", names.empty() ? "" : ", ", route.wanted - route.examples,
                         excerpt(route.route));
  }
  if (thin.size() > kNamed) names += ", and some to " + counted(thin.size() - kNamed, "other route");
  return fmt::format("Add examples, worded as users would, until every route has {}: {}.", thin[0].wanted,
                     names);
}

std::string pairs_of(std::span<const Overlap> overlaps) {
  std::string names;
  for (const Overlap& overlap : overlaps.first(std::min(overlaps.size(), kNamed))) {
    names += fmt::format("{}'{}' and '{}'", names.empty() ? "" : "; ", excerpt(overlap.first),
                         excerpt(overlap.second));
  }
  return overlaps.size() > kNamed ? fmt::format("{}; and {} more", names, overlaps.size() - kNamed) : names;
}

std::vector<std::string> next_steps(const Advice& advice) {
  std::vector<std::string> steps;
  if (!advice.conflicts.empty()) {
    steps.push_back(fmt::format("Keep one label for each text that has several: there {} {}.",
                                advice.conflicts.size() == 1 ? "is" : "are", advice.conflicts.size()));
  }
  if (!advice.mislabels.empty()) {
    steps.push_back(fmt::format("Read the {}, and correct or remove what is wrong.",
                                counted(advice.mislabels.size(), "likely mislabel")));
  }
  if (!advice.thin_routes.empty()) steps.push_back(thin_step(advice.thin_routes));
  std::vector<Overlap> duplicates;
  std::vector<Overlap> close;
  std::ranges::partition_copy(advice.overlaps, std::back_inserter(duplicates), std::back_inserter(close),
                              &Overlap::is_duplicate);
  if (!duplicates.empty()) {
    steps.push_back(
        fmt::format("Nothing in their examples sets these apart, so merge them if they mean the same: {}.",
                    pairs_of(duplicates)));
  }
  if (!close.empty()) {
    steps.push_back(fmt::format(
        "These routes are close. Add pairs of examples that differ only in the words that separate them: {}.",
        pairs_of(close)));
  }
  return steps;
}

}  // namespace

Advice advise(const Router& router, std::span<const Example> examples, const AdviceOptions& options,
              const ProgressCallback& progress) {
  Advice advice;
  const bool is_stored = examples.empty();
  if (is_stored && routing::examples_of(router).size() == 0) {
    advice.notes.emplace_back("The router stores no examples; give it labelled data to check.");
    return advice;
  }
  routing::refuse_outcome_router(router.info(), "check examples", "use evaluate_outcomes()");
  routing::require_labels(examples);
  const std::vector<Example> stored = is_stored ? stored_rows(router) : std::vector<Example>();
  if (is_stored) examples = stored;
  const bool has_texts = !is_stored || routing::examples_of(router).has_texts();

  Routes routes = gather(examples, has_texts, options.seed);
  for (const Row& row : routes.rows) advice.examples += row.copies.size();
  advice.conflicts = find_conflicts(examples);
  advice.thin_routes = find_thin_routes(routes, router.info().routes);
  if (!has_texts) {
    advice.notes.emplace_back(
        "The router has no texts, so they were only counted; give it the data to check.");
  } else if (routing::model_of(router) == nullptr) {
    advice.notes.emplace_back("The router runs no model, so mislabels and overlaps were not looked for.");
  } else {
    check_rows(router, std::move(routes), options, progress, advice);
  }
  if (is_stored && !(advice.mislabels.empty() && advice.conflicts.empty())) {
    advice.notes.emplace_back("Give the training files as DATA to see the file and line of each row.");
  }
  advice.next_steps = next_steps(advice);
  return advice;
}

}  // namespace turnout
