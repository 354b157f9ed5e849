#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "inference/backbone/backbone.h"
#include "inference/backbone/tap.h"

namespace turnout::routing {

using inference::deepest_layer;
using inference::feature_size;
using inference::Features;
using inference::Pooling;
using inference::Prompt;
using inference::Site;
using inference::Tap;

// The route of a row that belongs to none.
inline constexpr std::size_t kNoRoute = SIZE_MAX;

// A row that a head was fitted on, counted in the order they came, and its cosine to a prompt.
struct NearRow {
  std::size_t row = 0;
  float cosine = 0;
};

// What a prompt wants of its best route.
enum class Stance { kAsks, kMayDecline, kDeclines };

struct Scores {
  std::vector<float> routes;  // their softmax is the method's own probabilities
  float scope = 0;            // on any scale; higher means more like the examples
  // Signs that the top route is right, on which confidence is fitted. Without them it comes from the softmax.
  std::vector<float> evidence{};
  std::vector<NearRow> nearest{};  // nearest first, from heads that keep their rows
  bool is_exact_match = false;     // the prompt was learned, so its route, or its lack of one, is known
  // Signs that some route is right, on which certainty is fitted. Without them it comes from `scope`.
  std::vector<float> scope_evidence{};
  Stance stance = Stance::kAsks;
  float declining = 0;  // the chance that the prompt declines, if it shows a sign of that
};

// Ties go to the earlier route.
std::size_t best_route(const Scores& scores);
std::vector<std::size_t> best_routes(std::span<const float> scores, std::size_t count);

class Head;

// What becomes of a head's routes and rows. It outlives the Updater.
struct HeadUpdate {
  std::vector<std::size_t> new_route;  // by old route: its new number, or kNoRoute if it is removed
  std::vector<std::size_t> old_route;  // by new route: an old one that becomes it, or kNoRoute if it is new
  std::vector<std::size_t> removed{};  // rows, ascending, including those of removed routes
  std::size_t first_row = 0;           // the number of the first row that is added
  std::vector<std::vector<std::int32_t>> dropped_tokens{};  // by old route, or empty if none loses any
};

// Makes a changed copy of a head from further rows, without a fit from the start.
class Updater {
 public:
  virtual ~Updater() = default;

  // `route` is the route's new number.
  virtual void add(const Features& features, std::size_t route) = 0;
  // The same for a prompt that another update of this fit has learned as its `row`, so that the features'
  // values are not needed. Only for heads that keep their rows.
  virtual void add_from(const Head& /*other*/, std::size_t /*row*/, const Features& /*features*/,
                        std::size_t /*route*/) {}
  virtual std::shared_ptr<const Head> finish() = 0;
};

// Turns one prompt's features into a score for each route. Immutable and thread-safe.
class Head {
 public:
  virtual ~Head() = default;

  // The name by which load_head() knows it.
  virtual std::string_view kind() const = 0;
  virtual const std::vector<Tap>& taps() const = 0;
  virtual Scores score(const Features& features) const = 0;
  // As if the head lacked a route, which makes a prompt of that route a near miss. Only for heads that give
  // scope evidence.
  virtual Scores score_without(const Features& features, std::size_t /*route*/) const {
    return score(features);
  }
  virtual TensorMap tensors() const = 0;
  // How many numbers it learned from the labels. Whitening and stored examples do not count.
  virtual std::size_t parameters() const = 0;
  // The features in the space where it compares them, or nothing if it has no such space.
  virtual std::vector<float> placed(const Features& /*features*/) const { return {}; }
  // Null if this head cannot be updated. The head and the pool outlive the result.
  virtual std::unique_ptr<Updater> updater(const HeadUpdate& /*update*/, ThreadPool& /*pool*/) const {
    return nullptr;
  }
  // Whether an update may also remove single rows, merge routes, and add rows of no route.
  virtual bool keeps_rows() const { return false; }
  // Whether the token occurs in a row of the route. Only heads that keep their rows know.
  virtual bool has_token(std::size_t /*route*/, std::int32_t /*token_id*/) const { return false; }
};

// Tensors under this prefix serve an Updater, and routing does not read them.
inline constexpr std::string_view kRefitPrefix = "refit.";

// What a router file has of a head. Loaders check the tensors against the rest.
struct SavedHead {
  std::string_view kind;
  std::vector<Tap> taps;
  TensorMap tensors;
  inference::ModelShape shape;
  std::size_t routes = 0;
};

}  // namespace turnout::routing
