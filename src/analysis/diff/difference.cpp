#include "turnout/difference.h"

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_map>
#include <utility>

#include "analysis/eval/evaluate.h"
#include "base/fail.h"
#include "base/utf8.h"
#include "routing/policy/metrics.h"
#include "routing/router/view.h"

namespace turnout {

using namespace analysis;

namespace {

Choices choices_in(std::span<const Decision> decisions) {
  Choices choices;
  for (const Decision& decision : decisions) choices.emplace_back(Choice{decision.route, decision.verdict});
  return choices;
}

std::string key_of(const Request& request) {
  std::string key;
  for (const auto& [role, content] : request.messages)
    key += fmt::format("{}\x1f{}\x1e", role, trim(content));
  return key;
}

// A request that the log has several times gets those decisions in turn, and then the last.
Choices match_by_text(const DecisionLog& log, const Replay& replay) {
  std::unordered_map<std::string, std::vector<const Choice*>> waiting;
  for (std::size_t i = log.choices.size(); i-- > 0;) {
    if (log.choices[i]) waiting[key_of(log.replay.rows.at(i).request)].push_back(&*log.choices[i]);
  }
  Choices choices(replay.rows.size());
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const auto found = waiting.find(key_of(replay.rows[i].request));
    if (found == waiting.end()) continue;
    choices[i] = *found->second.back();
    if (found->second.size() > 1) found->second.pop_back();
  }
  return choices;
}

Choices match_by_line(const DecisionLog& log, const Replay& replay) {
  const auto refuse = [&log](std::string_view reason) {
    fail(
        "{}: has no texts, so its lines must match the input's, but {}; give the one file that it was made "
        "from",
        log.file, reason);
  };
  std::map<std::size_t, std::optional<Choice>> by_line;
  for (std::size_t i = 0; i < log.choices.size(); ++i) by_line[log.replay.rows.at(i).line] = log.choices[i];
  Choices choices;
  for (const Example& row : replay.rows) {
    const auto found =
        by_line.extract(choices.size() < replay.places.size() ? replay.places[choices.size()] : row.line);
    if (found.empty()) refuse(fmt::format("it has none for {}:{}", printable(row.file), row.line));
    choices.push_back(found.mapped());
  }
  // A blank line of the input has a decision too, which is never a route.
  for (const auto& [line, choice] : by_line) {
    if (choice && choice->route) refuse(fmt::format("the input has no request on line {}", line));
  }
  return choices;
}

// The two choices differ in their route.
Change::Effect effect_of(const std::optional<std::string>& label, const Choice& before, const Choice& after) {
  using enum Change::Effect;
  if (after.route == label) return kFixed;
  if (before.route == label) return kBroken;
  if (!before.route) return kNowMisrouted;
  return after.route ? kStillWrong : kNowUnrouted;
}

// Adds to the counts that a Move and a Difference both have.
void count_effect(Change::Effect effect, auto& counts) {
  using enum Change::Effect;
  if (effect == kFixed) ++counts.fixed;
  if (effect == kBroken) ++counts.broken;
  if (effect == kFixed || effect == kNowUnrouted) ++counts.gains;
  if (effect == kBroken || effect == kNowMisrouted) ++counts.losses;
}

std::vector<Move> moves_of(std::span<const Change> changes) {
  std::map<std::pair<std::optional<std::string>, std::optional<std::string>>, Move> by_routes;
  for (const Change& change : changes) {
    const auto &from = change.before.route, &to = change.after.route;
    Move& move = by_routes.try_emplace({from, to}, Move{from, to}).first->second;
    ++move.requests;
    count_effect(change.effect, move);
  }
  std::vector<Move> moves;
  moves.reserve(by_routes.size());
  for (auto& [routes, move] : by_routes) moves.push_back(std::move(move));
  std::ranges::stable_sort(moves, std::greater(), &Move::requests);
  return moves;
}

}  // namespace

Replay Replay::of_labelled(std::vector<Example> examples) {
  const std::size_t size = examples.size();
  return {std::move(examples), std::vector<bool>(size, true)};
}

Choices choices_of(const Router& router, const Replay& replay, const RouteOptions& options,
                   const ProgressCallback& progress) {
  RouteOptions brief = options;
  brief.top_k = 1;
  brief.explain = false;
  return choices_in(routing::route_all(router, replay.rows, brief, progress));
}

Choices choices_of(const DecisionLog& log, const Replay& replay) {
  Choices choices = log.has_texts ? match_by_text(log, replay) : match_by_line(log, replay);
  if (std::ranges::count(choices, std::optional<Choice>()) == std::ssize(choices)) {
    fail("{}: has a decision for none of the {} requests; give the requests that it logs", log.file,
         choices.size());
  }
  return choices;
}

Difference diff(const Replay& replay, const Choices& before, const Choices& after) {
  const std::size_t rows = replay.rows.size();
  if (before.size() != rows || after.size() != rows) {
    fail<UsageError>("there are {} and {} choices for {} requests; give one for each", before.size(),
                     after.size(), rows);
  }
  Difference found;
  for (std::size_t i = 0; i < rows; ++i) {
    if (!before[i] || !after[i]) continue;
    ++found.requests;
    const Example& row = replay.rows[i];
    const bool labelled = i < replay.labelled.size() && replay.labelled[i];
    if (labelled) {
      ++found.labelled;
      if (before[i]->route == row.route) ++found.right_before;
      if (after[i]->route == row.route) ++found.right_after;
      routing::count_routing(row.route, before[i]->route, found.routing_before);
      routing::count_routing(row.route, after[i]->route, found.routing_after);
    }
    if (before[i]->route == after[i]->route) continue;
    const Change::Effect effect =
        labelled ? effect_of(row.route, *before[i], *after[i]) : Change::Effect::kUnlabelled;
    count_effect(effect, found);
    found.changes.push_back({i, row, *before[i], *after[i], effect});
  }
  if (found.requests == 0)
    fail("no request has a decision from both sides; give requests that both have seen");
  found.unmatched = rows - found.requests;
  found.moves = moves_of(found.changes);
  return found;
}

BaselineEvaluation evaluate_against(const Router& router, const Replay& replay, const Choices& baseline,
                                    const ProgressCallback& progress, const RouteOptions& options,
                                    const std::vector<std::string>& by) {
  if (std::ranges::count(replay.labelled, true) != std::ssize(replay.rows)) {
    fail<UsageError>("some requests have no label to be scored by; label them all, or use diff()");
  }
  for (const std::string& field : by) check_field(replay.rows, field);
  RouteOptions scored = options;
  scored.top_k = kRanksScored;
  scored.explain = false;
  std::vector<Decision> decisions = routing::route_all(router, replay.rows, scored, progress);
  Difference difference = diff(replay, baseline, choices_in(decisions));
  return {score_decisions(router, replay.rows, std::move(decisions), by), std::move(difference)};
}

}  // namespace turnout
