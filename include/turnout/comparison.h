#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

// One way to train a router.
struct Contender {
  TrainOptions training{};                // each run sets its seed
  std::optional<std::size_t> routes{};    // each seed draws this many of the routes
  std::optional<std::size_t> examples{};  // and at most this many examples of each
  // What sets it apart from the others, such as {"k", "16"}. A report plots accuracy along those that are
  // numbers.
  std::map<std::string, std::string> labels{};
};

struct TestSet {
  std::string name;
  std::vector<Example> examples;
};

struct CompareOptions {
  std::vector<Contender> contenders{};
  std::vector<TestSet> tests{};                // with none, each seed holds out a fifth of the examples
  std::optional<std::size_t> test_examples{};  // a fixed sample of at most this many a route, of each set
  int seeds = 3;
  std::size_t timed = 50;  // requests to time for each contender; with 0 there is no latency or cost
  // Prices, in any one currency.
  double core_hour_price = 0.04;
  double input_token_price = 0;  // for a million tokens that an LLM reads
  double output_token_price = 0;
};

// Over the seeds. The deviation is the sample's, and 0 for one seed.
struct Spread {
  double mean = 0;
  double deviation = 0;
  std::size_t seeds = 0;  // that had something to take it over
};

// The scores mean what they do in Evaluation. One is absent if no seed had anything to take it over.
struct TestScores {
  std::string test;
  std::size_t examples = 0;  // with a route: the most that a seed was tested on
  // accuracy, balanced_accuracy, top_3, top_5, top_10, calibration_error, confidence_right, confidence_wrong,
  // routed_rate, rejected_rate, negatives_routed_rate, routed_error and scope_auroc
  std::map<std::string, Spread> scores{};
  std::map<std::string, Spread> recall{};  // by route
};

// Seconds for one request at a time: medians, but for the last.
struct Latency {
  double tokenize = 0;
  double model = 0;      // to the last stage, pooling included
  double transform = 0;  // scaling and whitening
  double head = 0;       // the rest of the scoring
  double whole = 0;      // Router::route, which may leave early
  double whole_mean = 0;
};

// All but `tests` and `held_out` is of the first seed's router.
struct Standing {
  std::map<std::string, std::string> labels;
  RouterInfo info{};
  std::vector<TestScores> tests{};
  std::optional<Spread> held_out{};  // accuracy on the training folds
  std::size_t parameters = 0;        // learned from the labels
  std::size_t head_bytes = 0;        // all that routing reads of its heads, stored examples included
  std::size_t model_bytes = 0;       // the weights of the layers that it runs
  std::optional<Latency> latency{};
  std::optional<double> cost{};  // of a million requests: the threads' time, or an LLM's tokens
  double input_tokens = 0;       // that an LLM counts for a request, on average
  double output_tokens = 0;
};

struct Comparison {
  int seeds = 0;
  std::size_t threads = 0;
  std::size_t prompts_asked = 0;      // of the models, by all runs together
  std::size_t prompts_run = 0;        // the rest were shared
  std::vector<Standing> standings;    // in the order of the contenders
  std::vector<std::string> warnings;  // of what makes a figure mislead
};

// Trains and tests every contender once for each seed. Runs that read text alike share the model's passes.
Comparison compare(std::span<const Example> examples, const CompareOptions& options,
                   const Runtime& runtime = {});

// The settings that a method takes. Throws a UsageError for an unknown method.
std::vector<std::string> method_settings(const std::string& method);

// The labels' values, and the keys of those that do not speak for themselves: "latentgate k=16".
std::string name_of(const Standing& standing);

// One line of JSON, as `turnout compare --json` prints it.
std::string to_json(const Comparison& comparison);
// Tables for a terminal. Recall by route is included if there are few routes, or if `per_route`.
std::string to_text(const Comparison& comparison, bool per_route = false);
// One page with tables and plots, which needs no other file.
std::string to_html(const Comparison& comparison);

}  // namespace turnout
