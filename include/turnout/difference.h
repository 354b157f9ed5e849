// Which decisions a change moves:
//
//   const Replay replay = read_replay("traffic.jsonl");
//   const Difference moved = diff(replay, choices_of(old_router, replay), choices_of(new_router, replay));
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "turnout/evaluation.h"
#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

// Requests, of which any may have a label.
struct Replay {
  std::vector<Example> rows;
  // By row: whether its `route` is a label. A row past the end has no label.
  std::vector<bool> labelled{};
  // By row: the line of `turnout route`'s output that answers it. If empty, that is the row's own line.
  std::vector<std::size_t> places{};

  static Replay of_labelled(std::vector<Example> examples);
};

// A log in any form of docs/data.md#requests, whose labels are optional, or examples that read_dataset()
// reads.
// "-" is standard input. Blank lines and an agent's rows are skipped. Throws at a bad row, and if there is no
// request.
Replay read_replay(const std::filesystem::path& file, const ReadOptions& options = {});

// What a router did with a request.
struct Choice {
  std::optional<std::string> route;
  std::optional<Verdict> verdict{};  // none if a log does not say

  bool operator==(const Choice&) const = default;
};

// One for each row of a replay; none where a log lacks the request.
using Choices = std::vector<std::optional<Choice>>;

// The decisions of any router, as it logged them.
struct DecisionLog {
  std::string file;
  Replay replay;
  Choices choices;        // none for a row that records an error
  bool has_texts = true;  // false for the output of `turnout route --json`, whose lines match its input's
};

// JSON Lines with the keys of docs/cli.md#another-routers-log, or whatever read_dataset() reads, whose labels
// are then the choices. `options.label_column` names the key of the choice. Throws at a bad row, and if there
// is no decision.
DecisionLog read_decision_log(const std::filesystem::path& file, const ReadOptions& options = {});

// Whether the file starts as a router's does, and so is not a log.
bool is_router_file(const std::filesystem::path& file);

Choices choices_of(const Router& router, const Replay& replay, const RouteOptions& options = {},
                   const ProgressCallback& progress = {});
// Finds each request by its messages or, in a log without texts, by its line. Throws if it finds none, or if
// a log without texts cannot be of these rows.
Choices choices_of(const DecisionLog& log, const Replay& replay);

// A request whose route changed. Having none counts as a route, whatever the verdict.
struct Change {
  // The best is to do as the label says, the next best not to route, and the worst to misroute.
  enum class Effect {
    kUnlabelled,
    kFixed,         // a gain: it is now right
    kBroken,        // a loss: it was right
    kStillWrong,    // from one wrong route to another
    kNowUnrouted,   // a gain: it has a route, was misrouted, and is now not routed
    kNowMisrouted,  // a loss: it has a route, was not routed, and is now misrouted
  };

  std::size_t row = 0;
  Example example{};
  Choice before{};
  Choice after{};
  Effect effect = Effect::kUnlabelled;
};

// The changes from one route to another.
struct Move {
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::size_t requests = 0;
  std::size_t fixed = 0;
  std::size_t broken = 0;
  std::size_t gains = 0;   // the fixed ones, and those that are now unrouted
  std::size_t losses = 0;  // the broken ones, and those that are now misrouted
};

struct Difference {
  std::size_t requests = 0;   // that both sides decided
  std::size_t unmatched = 0;  // that one did not; they count nowhere else
  std::size_t labelled = 0;
  // A choice is right if its route is the label, or if it has none and the label is none.
  std::size_t right_before = 0;
  std::size_t right_after = 0;
  std::size_t fixed = 0;
  std::size_t broken = 0;
  std::vector<Move> moves;      // commonest first
  std::vector<Change> changes;  // in the order of the rows
  std::size_t gains = 0;        // as in Move
  std::size_t losses = 0;
  RoutingCounts routing_before{};  // of the labelled requests
  RoutingCounts routing_after{};

  double changed_share() const { return static_cast<double>(changes.size()) / static_cast<double>(requests); }
};

// Throws if no request has both choices.
Difference diff(const Replay& replay, const Choices& before, const Choices& after);

struct BaselineEvaluation {
  Evaluation scores;
  Difference difference;  // from the baseline to the router
};

// evaluate() and diff() from one pass of the router over the rows, which all have labels.
BaselineEvaluation evaluate_against(const Router& router, const Replay& replay, const Choices& baseline,
                                    const ProgressCallback& progress = {}, const RouteOptions& options = {},
                                    const std::vector<std::string>& by = {});

// As `turnout diff` prints it. The text lists at most `listed` moves and as many changes, losses first.
std::string to_text(const Difference& difference, std::size_t listed = 50);
std::string to_json(const Difference& difference);
// to_json(scores), with the difference as its field `baseline`.
std::string to_json(const BaselineEvaluation& evaluation);

}  // namespace turnout
