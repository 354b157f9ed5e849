// A router knows only its own routes, so it gives code or an essay to whichever is least unlike it. Here the
// restrictive route's examples are set against a built-in background of such ordinary text too.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "serving/screen/route_scorer.h"
#include "serving/screen/tf_idf.h"

namespace turnout::serving::screen {

// Immutable and thread-safe.
class Rescorer {
 public:
  // `is_sought` is indexed by route. The vectors of `earlier` are reused if it was made on the same model.
  Rescorer(const RouteScorer& scorer, const std::vector<bool>& is_sought, const Rescorer* earlier);

  // False for a router that was saved without its texts. All weights are then 1.
  bool is_fitted() const { return !rows_.empty(); }

  struct Weights {
    float of_message = 1;
    float of_prose = 1;  // a long text has many pieces, so each needs more evidence
    float of_code = 1;   // and files and definitions have the most
  };
  // From 0 to 1: how much of the route's probability stands, for a text with this vector.
  Weights weigh(std::string_view text, std::span<const float> vector) const;

  // The vector's cosine to the nearest of the router's examples.
  float similarity(std::span<const float> vector) const;

 private:
  enum class Side { kRoute, kOtherRoute, kBackground, kInstruction };
  using Vector = std::shared_ptr<const std::vector<float>>;
  struct Row {
    Vector vector;
    Side side;
    std::string text;
    TfIdf::Terms terms{};
  };
  struct Evidence {
    float vote = 0;                  // about 1 among the route's examples, and 0 among the rest
    float lead = 0;                  // how much nearer the background is than the route, in cosine
    float lead_of_instructions = 0;  // the same for that kind alone
  };

  void add(const RouteScorer& scorer, const std::vector<std::string>& texts, Side side,
           const Rescorer* earlier);
  void add_background(const RouteScorer& scorer, const std::vector<bool>& is_sought, std::string_view kind,
                      Side side, const Rescorer* earlier);
  std::vector<float> similarities_of_last(std::size_t count) const;
  std::vector<std::string> fragments_of_nearest(const std::vector<std::string>& others) const;
  Evidence evidence_of(std::span<const float> vector, const TfIdf::Terms& terms, const Row* left_out) const;

  std::uint64_t model_ = 0;
  std::unordered_map<std::uint64_t, Vector> vectors_;  // by text
  std::vector<Row> rows_;
  std::size_t examples_ = 0;  // the first rows, which are whole
  TfIdf tf_idf_;
  float usual_vote_ = 1;  // of the route's own examples, each left out in turn
};

}  // namespace turnout::serving::screen
