#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/decision.h"
#include "turnout/examples.h"
#include "turnout/llm.h"
#include "turnout/request.h"
#include "turnout/runtime.h"

namespace turnout {

// Whatever is left empty takes the method's default; docs/methods.md lists them. The default method chooses
// its model from the examples.
struct TrainOptions {
  std::string method{};
  std::string model{};                            // an alias, a Hugging Face id or a folder
  std::optional<int> layers{};                    // the deepest layer that may be run
  std::optional<int> max_tokens{};                // how much of a prompt is read
  std::map<std::string, std::string> settings{};  // the method's own, such as {"k", "256"}
  Precision precision = Precision::kInt8;
  bool calibrate = true;   // false leaves probabilities as the method's paper defines them
  bool early_exit = true;  // false fits no stage but the last

  std::vector<RouteDetails> routes{};  // optional, and need not list them all
  std::vector<Example> validation{};   // held-out or real traffic to calibrate on; it is not learned
  std::optional<double> max_error{};   // the largest share of routed requests that may go wrong
  unsigned seed = 0;                   // for the folds, and for methods that start from random weights
  // Blocks such as <NAME>...</NAME> are cut from messages before they are read. Unset: the usual ones, which
  // docs/methods.md#harness-blocks lists.
  std::optional<std::vector<std::string>> harness_tags{};
  // Unlabelled requests for the default method to learn from, such as read_traffic() gives. The router keeps
  // none of their texts.
  std::vector<Request> traffic{};
  // For examples with outcomes: spend least while keeping this share of the best model's quality. Unset:
  // 0.98.
  std::optional<double> quality{};
};

struct LoadOptions {
  std::string model{};  // another place to find the same model files, such as a folder that has moved
  LlmEndpoint llm{};    // for the method "llm": whatever is set here replaces what the file says
};

struct SaveOptions {
  bool examples = true;    // keep the examples' texts
  bool bundle = false;     // add the tokenizer and the layers in use, so that the file needs nothing else
  bool overwrite = false;  // replace a router even if it has learned what this one lacks
};

struct RouteOptions {
  int top_k = 5;  // the most candidates to list
  bool explain = false;
  bool early_exit = true;
  std::vector<std::string> allow{};  // if not empty, the only routes that may be chosen
  std::vector<std::string> deny{};
  LlmEndpoint judge{};                         // if it has a URL, it is asked to settle ambiguous decisions
  bool multi = false;                          // also list each route that the prompt asks for
  std::optional<std::string> current_route{};  // for requests that name none
  std::vector<std::string> harness_tags{};     // besides the router's own
  std::optional<double> quality{};             // for requests that set none; only for a router of outcomes
};

// What became of TrainOptions::max_error.
struct ErrorBudget {
  double max_error = 0;
  bool promised = false;  // false: the rows are too few, or too hard, to promise it
  std::size_t rows =
      0;  // that it was set on: the validation examples and, if those are few, the held-out ones
  std::size_t negatives = 0;  // those of them of no route; with none, the promise leaves such requests out
  double routed = 0;          // the share of the rest that is routed at the thresholds in force
  bool on_sample = false;     // the rows were drawn at random from the traffic, so it holds for that
};

// What became of some labelled rows at the router's own thresholds.
struct RoutingCounts {
  std::size_t examples = 0;  // rows that have a route
  std::size_t routed_right = 0;
  std::size_t routed_wrong = 0;
  std::size_t negatives = 0;  // rows of no route
  std::size_t negatives_routed = 0;
};

// One model of a router of outcomes. The means are estimates over all the training prompts.
struct ModelSummary {
  std::string model;
  std::size_t outcomes = 0;  // the prompts on which it was scored
  double quality = 0;
  double cost = 0;
  double share = 0;  // of the prompts that it gets at the router's own dial
};

// What a router of outcomes expects at its own dial, from prompts that were held out in training.
struct OutcomeInfo {
  double quality = 0;      // the dial
  std::string best_model;  // the dearest, unless another is surely better; it gets unfamiliar prompts
  std::vector<ModelSummary> models{};  // one for each of the routes
  double kept = 1;                     // the share of the best model's quality
  double kept_low = 1;                 // its 95% interval
  double kept_high = 1;
  double saving = 0;  // the share of the best model's cost
};

// What a router is, and how it did in training.
struct RouterInfo {
  std::string version;  // a hash of everything that its decisions depend on
  std::string method;
  std::string model;
  std::map<std::string, std::string> settings;  // given, default and cross-validated alike
  Precision precision = Precision::kInt8;
  int layers = 0;  // the most that it runs
  int max_tokens = 0;
  std::vector<std::string> routes;  // sorted
  std::size_t examples = 0;         // of routes
  std::size_t negatives = 0;        // examples of no route
  std::size_t truncated = 0;        // examples longer than max_tokens
  std::size_t held_out = 0;      // examples scored by a fit that had not seen them; 0 if routes are too thin
  double held_out_accuracy = 0;  // from 0 to 1
  double held_out_early = 0;     // the share of them that leaves before the last layer
  std::size_t validated = 0;     // distinct validation examples that have a route
  double validation_accuracy = 0;
  std::optional<ErrorBudget> budget;
  std::vector<std::string> advice;      // sentences for whoever trained it; not saved
  bool bundled = false;                 // whether the file that it was loaded from holds its model
  std::vector<RouteDetails> details{};  // one for each of `routes`, without descriptions and tools
  std::size_t corrections = 0;          // the examples and negatives that came from learn()
  std::size_t unfitted = 0;             // the rows learned or removed since the last fit
  RoutingCounts held_out_routing{};
  // Held-out examples as routed without their own route, which makes each a near miss. All are negatives.
  RoutingCounts near_miss_routing{};
  RoutingCounts validation_routing{};
  // Sentences on why the model was chosen and what a query costs, if none was named; not saved.
  std::vector<std::string> model_choice{};
  std::size_t traffic = 0;  // the unlabelled requests that it learned from
  // The examples whose field `drawn` is "random", each as routed by a fit that had not seen it. They are a
  // uniform sample of the traffic, so this is the measured error.
  RoutingCounts sample_routing{};
  std::size_t sample_model_labelled = 0;  // those of them whose field `labelled_by` is "model"
  std::optional<OutcomeInfo> outcomes{};  // set for a router of outcomes, which chooses a model
};

// An immutable, trained router. Copies share everything, and any number of threads may use one at once.
// A request gets the same decision alone or in a batch, and on any number of threads.
class Router {
 public:
  // Needs two routes or more. Downloads the model if it is not in the Hugging Face cache.
  static Router train(std::span<const Example> examples, const TrainOptions& options = {},
                      const Runtime& runtime = {});
  static Router load(const std::filesystem::path& file, const LoadOptions& options = {},
                     const Runtime& runtime = {});

  // Replaces `file` in one step: after a failure or a crash, what was there is whole. Throws if that is a
  // router which has learned rows that this one lacks, unless this one comes from it; see add_learned().
  void save(const std::filesystem::path& file, const SaveOptions& options = {}) const;

  // Every request gets a decision. Invalid UTF-8 is read as U+FFFD, and a request with no text is out of
  // scope. Only a router of the method "llm" can fail here: it throws if a call does.
  Decision route(const Request& request, const RouteOptions& options = {}) const;
  std::vector<Decision> route_batch(std::span<const Request> requests,
                                    const RouteOptions& options = {}) const;

  const RouterInfo& info() const;

  // How many of these were also trained on, ignoring the case of ASCII letters and spacing.
  std::size_t count_trained_on(std::span<const Example> examples) const;

  struct State;

 private:
  explicit Router(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace turnout
