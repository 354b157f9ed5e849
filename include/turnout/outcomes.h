// Measuring a router of outcomes, which chooses among models by quality and cost. See docs/llm-choice.md.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

// What one setting of the dial gives. Each pair of `_low` and `_high` is a 95% interval.
struct DialPoint {
  double dial = 0;
  double quality = 0;  // the mean score
  double cost = 0;     // the mean cost
  double kept = 0;     // quality over the best model's
  double kept_low = 0;
  double kept_high = 0;
  double saving = 0;  // the share of the best model's cost
  double saving_low = 0;
  double saving_high = 0;
  std::vector<double> shares{};  // of the prompts, for each of OutcomeEvaluation::models
};

struct TradeOff {
  double kept = 0;
  double saving = 0;
};

// Another way to choose, tuned with hindsight on the very prompts that it is scored on.
struct OutcomeBaseline {
  std::string name;                // "random mix", "length alone" or "oracle"
  std::vector<TradeOff> curve{};   // the best that it can do, by falling saving
  std::optional<double> saving{};  // where it keeps as much as the router; none if it cannot
};

struct OutcomeEvaluation {
  std::size_t prompts = 0;  // distinct ones
  // Whether some prompts lack some models' scores or costs, so that all the figures are estimates.
  bool estimated = false;
  std::string best_model;              // the router's, among those that are permitted
  std::vector<ModelSummary> models{};  // the permitted ones, each as if it got every prompt
  DialPoint at_dial{};
  std::vector<DialPoint> curve{};            // by falling dial, wherever the choices change
  std::vector<OutcomeBaseline> baselines{};  // without the oracle if the figures are estimates
  // For two models: the mean share of the gap between their scores that is recovered, over all shares of
  // calls to the better one. Prompts are ranked by the gap that the router expects, or else by length.
  std::optional<double> apgr{};
  std::optional<double> length_apgr{};
  std::size_t unfamiliar = 0;  // prompts unlike any that the router has seen
  std::size_t also_in_training = 0;
  std::vector<std::string> notes{};  // sentences on what limits these figures
};

// Scores a router of outcomes on examples that have them. Of `options`, it reads `quality`, `allow`, `deny`
// and `harness_tags`. Throws for another kind of router, and if a permitted model has no outcome.
OutcomeEvaluation evaluate_outcomes(const Router& router, std::span<const Example> examples,
                                    const ProgressCallback& progress = {}, const RouteOptions& options = {});

// As `turnout eval` prints it: for people, as one line of JSON, and as a page that needs no other file.
std::string to_text(const OutcomeEvaluation& evaluation);
std::string to_json(const OutcomeEvaluation& evaluation);
std::string to_html(const OutcomeEvaluation& evaluation, std::string_view title);

// The dial and the table of models, as `turnout train` and `turnout inspect` print them.
std::string to_text(const OutcomeInfo& info);

}  // namespace turnout
