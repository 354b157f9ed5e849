#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/advice.h"
#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"
#include "turnout/traffic.h"

namespace turnout {

struct InspectOptions {
  std::size_t sample = 1000;  // the most examples to read, shared evenly among the routes; at least 4
  unsigned seed = 0;          // chooses them
  bool advise = true;         // whether to check the examples too, which reads far more than the sample
};

struct StageInfo {
  std::string head;
  int layer = 0;               // the deepest that it reads
  std::size_t features = 0;    // how many numbers it reads of a prompt
  std::size_t parameters = 0;  // how many it learned from the labels
  std::size_t bytes = 0;       // in the router's file
};

// How examples lie in one vector space.
struct Space {
  std::size_t dimensions = 0;
  // Mean cosines over pairs of examples, of one route and of two. None if there is no such pair.
  std::optional<double> within;
  std::optional<double> between;
  std::optional<double> gap;     // within - between
  std::vector<double> spectrum;  // the shares of variance of the first principal components, up to 64
  // The same mean for each pair of Geometry::routes. None on the diagonal for a route with one example.
  std::vector<std::vector<std::optional<double>>> similarity;
};

// |y| / sqrt(width) at one place in the model, over the tokens that the router pools. A prompt's first token
// is an attention sink, and counts only in `first_token`.
struct TokenNorms {
  int layer = 0;
  std::string site;  // "hidden", or "query" for the output of the query projection
  std::size_t tokens = 0;
  double mean = 0;
  double deviation = 0;
  double skewness = 0;
  double first_token = 0;  // the mean
  // A histogram that leaves out up to 0.1% of the tokens at each end. The edges are evenly spaced on a log
  // scale, and one more than the counts. Both are empty if there are no tokens.
  std::vector<double> edges{};
  std::vector<std::size_t> counts{};
};

struct Geometry {
  std::size_t examples = 0;         // that were read
  std::size_t fitted_on = 0;        // those of them that the whitening was fitted on, which flatter it
  std::vector<std::string> routes;  // those of the examples, sorted; the first 200 if there are more
  int layer = 0;                    // whose pooled hidden state is `before`
  bool own_space = false;           // whether `after` is the router's, or a PCA-whitening fitted here
  Space before;
  Space after;
  std::vector<TokenNorms> token_norms;  // by layer
};

struct Inspection {
  RouterInfo info;
  std::vector<StageInfo> stages;
  std::size_t example_bytes = 0;  // what its stored examples take
  std::optional<Geometry> geometry;
  std::vector<std::string> notes;  // sentences on what the geometry was measured on, or why there is none
  std::optional<Advice> advice{};
  std::optional<TrafficReport> traffic{};  // for the caller to set from survey(), to have it printed too
};

// Measures on the `examples` that have a route or, if none are given, on those that the router stores.
Inspection inspect(const Router& router, std::span<const Example> examples = {},
                   const InspectOptions& options = {}, const ProgressCallback& progress = {});

// As `turnout inspect` prints it: for people, as one line of JSON, and as a page that needs no other file.
std::string to_text(const Inspection& inspection);
std::string to_json(const Inspection& inspection);
std::string to_html(const Inspection& inspection, std::string_view title);

}  // namespace turnout
