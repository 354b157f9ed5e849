#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/decision.h"
#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

// A part of a whole that is not empty.
struct Rate {
  std::size_t count = 0;
  std::size_t total = 0;
  double share = 0;
  double low = 0;  // Wilson's 95% interval, which stays open for a few rows with no mistake
  double high = 0;
};

// What users get at the router's own thresholds. Each is empty when there is nothing to take it over.
struct RoutingScores {
  std::optional<Rate> routed_right;        // of the rows that have a route, those that are routed to it
  std::optional<Rate> stopped;             // of the rows of no route, those that are not routed
  std::optional<Rate> wrong_among_routed;  // of the routed rows, those of no route or of another
  std::optional<double> balanced;          // the mean of the first two
};

RoutingScores routing_scores(const RoutingCounts& counts);

// A line for each of the three rates, as the commands print them: alone, and before and after a change.
std::string to_text(const RoutingCounts& counts);
std::string to_text(const RoutingCounts& before, const RoutingCounts& after);

// How often examples of one route had another as their first candidate.
struct Confusion {
  std::string expected;
  std::string predicted;
  std::size_t count = 0;
};

struct RouteScore {
  std::string route;
  std::size_t examples = 0;
  std::size_t predicted = 0;          // examples of any route that had it as their first candidate
  std::optional<double> precision{};  // none if it was never predicted
  std::optional<double> recall{};     // none if it has no examples
  double f1 = 0;
};

// What routing every request that is not out of scope, and has at least this certainty, would do.
struct RiskPoint {
  float confidence = 0;  // the lowest among those requests
  double routed = 0;     // the share of the examples that have a route
  double error = 0;      // the share of routed requests that go wrong, negatives included
  float certainty = 0;
  RoutingCounts routing{};
};

// The first candidates whose confidence, or certainty, falls in one of 15 bins of equal width.
struct ConfidenceBin {
  std::size_t right = 0;
  std::size_t wrong = 0;
  double confidence = 0;  // their mean, or 0
};

// The examples that have one value of a field. The scores mean what they do in Evaluation.
struct GroupScore {
  std::string field;
  std::optional<std::string> value;  // none for the examples that lack the field
  std::size_t examples = 0;
  double accuracy = 0;
  double accuracy_low = 0;
  double accuracy_high = 0;
  std::size_t routed = 0;
  std::size_t rejected = 0;
  std::size_t negatives = 0;
  std::size_t negatives_routed = 0;
  RoutingCounts routing{};
};

struct Mistake {
  enum class Kind {
    kRejected,       // it has a route, and was called out of scope
    kWrongRoute,     // it was not rejected, and its first candidate is wrong
    kWronglyRouted,  // it has no route, and was routed
    kNotRouted,      // its first candidate is right, but it was ambiguous
  };

  std::size_t example = 0;  // its place among those evaluated, from 0
  Kind kind = Kind::kWrongRoute;
  Decision decision{};
};

// Shares run from 0 to 1. An optional one is empty when there is nothing to take it over.
struct Evaluation {
  // These judge the candidates, whatever the verdict, of the examples that have a route.
  std::size_t examples = 0;
  double accuracy = 0;
  double accuracy_low = 0;  // Wilson's 95% interval
  double accuracy_high = 0;
  double balanced_accuracy = 0;  // the mean recall of the routes in the data
  double macro_f1 = 0;           // the mean F1 of `routes`
  double top_3 = 0;
  double top_5 = 0;
  double top_10 = 0;
  std::optional<double> calibration_error;  // of the confidence, over 15 bins of equal width
  std::vector<RouteScore> routes;           // those that are in the data or were predicted, sorted
  std::vector<Confusion> confusions;        // the ten commonest, worst first

  // These judge the verdicts.
  std::size_t routed = 0;              // examples with a route whose verdict was `routed`
  std::size_t rejected = 0;            // examples with a route whose verdict was `out_of_scope`
  std::size_t negatives = 0;           // examples of no route
  std::size_t negatives_routed = 0;    // those of them whose verdict was `routed`
  std::optional<double> routed_error;  // the share of routed requests that go wrong, negatives included
  std::optional<double> scope_auroc;   // how well in_scope ranks examples with a route above negatives
  std::vector<RiskPoint> risk_curve;   // by falling certainty: at each further percent routed, and at the end

  std::map<int, double> left_at_layer;      // the shares of all the examples that have a text
  std::size_t truncated = 0;                // examples of either kind that were cut
  std::size_t also_in_training = 0;         // examples of either kind that the router was trained on
  std::vector<std::string> unknown_routes;  // labels that the router lacks; their examples count as wrong
  std::vector<Mistake> mistakes;            // in the order of the examples

  // The mean confidence of right and of wrong first candidates, of examples that have a route.
  std::optional<double> confidence_right;
  std::optional<double> confidence_wrong;
  std::vector<ConfidenceBin> confidence_bins;  // by rising confidence
  std::vector<GroupScore> groups;              // by field as asked, then by value, numbers by their size
  std::vector<Judgement> judgements;           // one for each decision that went to a judge

  RoutingCounts routing{};  // for routing_scores(), the figures to read first

  // As for the confidence, but over all the rows: the first candidate of a negative is wrong.
  std::optional<double> certainty_error;
  std::optional<double> certainty_right;
  std::optional<double> certainty_wrong;
  std::vector<ConfidenceBin> certainty_bins;
};

// Whether the first candidate counts as an answer. An LLM that abstains has none, and those of an empty text
// are all equal.
bool has_answer(const Decision& decision);

// Of `options`, top_k and explain are ignored. `by` names fields of Example::fields, or "label", to split
// the scores by; one that no example has is an error.
Evaluation evaluate(const Router& router, std::span<const Example> examples,
                    const ProgressCallback& progress = {}, const RouteOptions& options = {},
                    const std::vector<std::string>& by = {});

// One line of JSON, as `turnout eval --json` prints it. It leaves the mistakes out.
std::string to_json(const Evaluation& evaluation);

// The page of `turnout eval --report`, which needs no other file. `examples` are those that were evaluated.
std::string to_html(const Evaluation& evaluation, std::span<const Example> examples, std::string_view title);

}  // namespace turnout
