#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "turnout/examples.h"
#include "turnout/runtime.h"

namespace turnout {

class Router;

// How often examples of one route had another as their first candidate.
struct Confusion {
  std::string expected;
  std::string predicted;
  std::size_t count = 0;
};

// Shares run from 0 to 1. They judge the candidates, whatever the verdict, of the examples that have a route.
struct Evaluation {
  std::size_t examples = 0;  // that have a route
  double accuracy = 0;
  double accuracy_low = 0;  // the 95% bootstrap interval
  double accuracy_high = 0;
  double balanced_accuracy = 0;  // the mean recall of the routes in the data
  double macro_f1 = 0;           // the mean F1 of the routes that are in the data or were predicted
  double top_3 = 0;
  double top_5 = 0;
  double top_10 = 0;
  std::vector<Confusion> confusions;  // the ten commonest, worst first

  std::size_t routed = 0;                   // examples with a route whose verdict was `routed`
  std::size_t negatives = 0;                // examples of no route
  std::size_t negatives_routed = 0;         // those of them whose verdict was `routed`
  std::size_t truncated = 0;                // examples of either kind that were cut
  std::vector<std::string> unknown_routes;  // labels that the router lacks; their examples count as wrong
};

Evaluation evaluate(const Router& router, std::span<const Example> examples,
                    const ProgressCallback& progress = {});

// One line of JSON, as `turnout eval --json` prints it.
std::string to_json(const Evaluation& evaluation);

}  // namespace turnout
