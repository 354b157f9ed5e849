// Which requests of a log to label, and the file in which they are labelled. docs/methods.md has the method.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/examples.h"
#include "turnout/llm.h"
#include "turnout/router.h"
#include "turnout/traffic.h"

namespace turnout {

// The label of a request that belongs to no route.
inline constexpr std::string_view kNoRouteLabel = "oos";

struct LabelOptions {
  std::size_t count = 200;
  double random_share = 0.4;  // of them, drawn at random so that the router's error can be measured
  unsigned seed = 0;
};

struct RequestToLabel {
  Request request;
  bool is_random = false;    // otherwise it was chosen for what it would teach
  std::string suggestion{};  // a route, or kNoRouteLabel
  float certainty = 0;       // that the router's first candidate is right
  std::string group{};       // the name of its ProposedRoute, if it is in one
  std::string label{};       // empty until it is given
  bool is_model_labelled = false;

  bool operator==(const RequestToLabel&) const = default;
};

struct Selection {
  // The two kinds are interleaved, and the most useful come first, so that one may stop at any row.
  std::vector<RequestToLabel> requests;
  std::vector<ProposedRoute> groups;  // that look like a missing route, largest first
};

// Gives fewer than `count` if the traffic has too few requests that the router lacks. Throws a UsageError
// unless the router is of the default method.
Selection choose_for_labelling(const Router& router, const Traffic& traffic, const LabelOptions& options = {},
                               const ProgressCallback& progress = {});

// Has an LLM label requests. It is shown every route or, of very many, the router's best for that request.
class LlmLabeller {
 public:
  // Throws a UsageError for an endpoint that is wrongly given.
  LlmLabeller(const Router& router, const LlmEndpoint& endpoint);

  // Returns false, and changes nothing, if the answer names no route. Throws if the call fails.
  bool label(RequestToLabel& request) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

// The contents of a CSV or JSON Lines file. Once it has labels, read_dataset() gives those rows as examples,
// with the fields `drawn` and `labelled_by`.
std::string to_text(std::span<const RequestToLabel> requests, DataFormat format);

// Reads all the rows of such a file, to go on labelling. Throws if it has anything that to_text() would lose.
std::vector<RequestToLabel> read_requests_to_label(const std::filesystem::path& file);

}  // namespace turnout
