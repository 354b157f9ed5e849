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
#include "turnout/request.h"
#include "turnout/runtime.h"

namespace turnout {

// Whatever is left empty takes the method's default; docs/methods.md lists them.
struct TrainOptions {
  std::string method{};
  std::string model{};                            // an alias, a Hugging Face id or a folder
  std::optional<int> layers{};                    // the deepest layer that may be run
  std::optional<int> max_tokens{};                // how much of a prompt is read
  std::map<std::string, std::string> settings{};  // the method's own, such as {"k", "256"}
  Precision precision = Precision::kInt8;
  bool calibrate = true;  // false leaves probabilities as the method's paper defines them
};

struct LoadOptions {
  std::string model{};  // another place to find the same model files, such as a folder that has moved
};

struct SaveOptions {
  bool examples = true;  // keep the examples' texts
  bool bundle = false;   // add the tokenizer and the layers in use, so that the file needs nothing else
};

struct RouteOptions {
  int top_k = 5;  // the most candidates to list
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

  // Replaces `file` in one step: after a failure or a crash, what was there is whole.
  void save(const std::filesystem::path& file, const SaveOptions& options = {}) const;

  // Every request gets a decision. Invalid UTF-8 is read as U+FFFD, and a request with no text is out of
  // scope.
  Decision route(const Request& request, const RouteOptions& options = {}) const;
  std::vector<Decision> route_batch(std::span<const Request> requests,
                                    const RouteOptions& options = {}) const;

  const RouterInfo& info() const;

  struct State;

 private:
  explicit Router(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace turnout
