// What is wrong with a router's examples. docs/methods.md has the method.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

struct AdviceOptions {
  std::size_t most_checked = 20000;  // of more distinct examples, a sample has its labels checked
  unsigned seed = 0;                 // for that sample, and the folds
};

struct Mislabel {
  Example example;  // with its file and line, if it was given with them
  std::string suggested;
  double probability = 0;  // that its label is wrong
};

// Examples that differ in their labels, and otherwise at most in case, spacing and closing punctuation.
struct Conflict {
  std::vector<Example> examples;
};

// Two routes whose examples, when held out, are taken for one another's. Likely mislabels do not count.
struct Overlap {
  std::string first;
  std::string second;
  std::size_t examples = 0;  // of the two, that were checked
  std::size_t confused = 0;
  Example sample{};  // the most confused
  // Whether there is evidence that they are one route. Opposites, such as on and off, overlap without any.
  bool is_duplicate = false;
  // Words that set each apart from the other, most telling first.
  std::vector<std::string> first_words{};
  std::vector<std::string> second_words{};
};

struct ThinRoute {
  std::string route;
  std::size_t examples = 0;  // distinct ones; a name or a description is not one
  std::size_t wanted = 0;
};

struct Advice {
  std::size_t examples = 0;         // that have a route
  std::size_t checked = 0;          // those of them whose label was held against the others
  std::vector<Mislabel> mislabels;  // likeliest first
  std::vector<Conflict> conflicts;
  std::vector<Overlap> overlaps;        // worst first
  std::vector<ThinRoute> thin_routes;   // thinnest first
  std::vector<std::string> next_steps;  // sentences, most useful first; none if nothing was found
  std::vector<std::string> notes;       // sentences on what could not be checked
};

// Judges `examples` by one another or, if none are given, those that the router stores. The router lends its
// model, and what it has learned plays no part.
Advice advise(const Router& router, std::span<const Example> examples = {}, const AdviceOptions& options = {},
              const ProgressCallback& progress = {});

// As in `turnout inspect`: for people, and as one line of JSON.
std::string to_text(const Advice& advice);
std::string to_json(const Advice& advice);

}  // namespace turnout
