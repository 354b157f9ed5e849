#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "routing/heads/head.h"
#include "routing/heads/settings.h"
#include "turnout/runtime.h"

namespace turnout::routing {

inline constexpr int kFolds = 5;
inline constexpr int kNeverHeldOut = -1;
// This many held-out rows pin accuracy to about a point, so further folds are not worth their time.
inline constexpr std::size_t kEnoughHeldOut = 3000;

inline constexpr std::size_t kSampleBytes = std::size_t{128} << 20;

// How an example was taken from the traffic, if it was. Only those drawn at random can measure an error.
enum class Draw : std::uint8_t { kNone, kChosen, kRandom };

struct FitRow {
  Features features;
  std::size_t route = 0;     // kNoRoute for a negative
  int fold = kNeverHeldOut;  // every route keeps some rows outside each fold
  std::size_t group = 0;     // near copies share this and a fold, and come one after another
  Draw draw = Draw::kNone;
  bool describes = false;  // it is a route's name or description, and no request
};

// A training row as scored by a fit that had not seen it.
struct HeldOut {
  std::size_t route = 0;
  Scores scores;
  Draw draw = Draw::kNone;  // only the default method says
};

// What is believed of the weight of a piece of evidence before any row is seen.
struct WeightPrior {
  float mean = 0;
  float deviation = 1;
  int sign = 0;  // 1 if the weight cannot be negative, and -1 if it cannot be positive
};

struct FittedHead {
  std::shared_ptr<const Head> head;
  std::vector<HeldOut> held_out;  // the same rows for every stage
  // What calibration starts from, and falls back on when few rows are held out: the weights of the evidence
  // and then a bias, and the scope score below which a text is out of scope. A head with no such score
  // rejects texts only once it has seen negatives.
  std::vector<WeightPrior> confidence_prior{};
  std::optional<float> scope_prior{};
  float scope_ceiling = std::numeric_limits<float>::max();  // the folds cannot raise that score above this
  std::vector<WeightPrior> certainty_prior{};               // likewise for the scope evidence
  double rows_per_route = 0;                                // how much of a route's wording the head has seen
  double tokens_per_route = 0;
  // How far new wording must be allowed for. A prior for descriptions, or a map of the traffic, has done
  // that.
  float share_of_wording_unseen = 1;
  // Some held-out rows as scored without their own routes, and so as negatives. The same for every stage.
  std::vector<HeldOut> near_misses{};
  // Training adds the scores of any validation examples, of the near misses that they make, and of gibberish.
  std::vector<HeldOut> validation{};
  std::vector<HeldOut> validation_near_misses{};
  std::vector<HeldOut> noise{};
};

struct Fit {
  std::vector<FittedHead> stages;
  Settings settings;                  // all that were used: given, default and chosen
  bool temperature_is_given = false;  // calibration must then leave it
};

struct FitContext {
  const inference::ModelShape& shape;
  std::optional<int> deepest_layer;  // the user's limit, within the model's
  const Settings& settings;
  std::size_t routes;
  ThreadPool& pool;
  const ProgressCallback& progress;
  bool early_exit = true;
  unsigned seed = 0;
  // The most memory for whole rows in a method that otherwise keeps only sums.
  std::size_t sample_bytes = kSampleBytes;
};

// Fits one method's heads from a stream of rows, which come in an order unrelated to their routes.
class Fitter {
 public:
  virtual ~Fitter() = default;

  // What add() needs, which may be more than the fitted heads will.
  virtual const std::vector<Tap>& taps() const = 0;
  // The features last until the call returns.
  virtual void add(std::span<const FitRow> rows) = 0;
  // One text's features as it is and amid irrelevant words, for methods that learn to ignore those.
  virtual void add_augmentation(const Features& /*bare*/, const Features& /*augmented*/) {}
  // For methods that learn to tell asking from declining: a text that does one of the two, and the tokens
  // that are signs of declining.
  virtual bool learns_stance() const { return false; }
  virtual void add_stance(const Features& /*features*/, bool /*declines*/) {}
  virtual void add_declining_cues(std::span<const std::int32_t> /*token_ids*/) {}
  // For methods that learn from unlabelled requests: the features of one, and in place of any, a head of the
  // same method that has learned from some.
  virtual bool learns_from_traffic() const { return false; }
  virtual void add_traffic(const Features& /*features*/) {}
  virtual void take_traffic_from(const Head& /*earlier*/) {}
  virtual Fit finish() = 0;
};

// The scores of a method whose scope score is its top one.
Scores scores_of(std::vector<float> routes);

// Of the rows that have a route, the share where it scores highest; 0 if there are none.
double accuracy_of(std::span<const HeldOut> rows);

struct Split {
  std::vector<std::size_t> training;
  std::vector<std::size_t> held_out;
};

// A split for each fold that has rows, until they hold out `enough` rows between them.
std::vector<Split> splits_of(std::span<const int> folds, std::size_t enough);

template <typename T>
std::vector<T> select(const std::vector<T>& values, std::span<const std::size_t> rows) {
  std::vector<T> selected;
  selected.reserve(rows.size());
  for (const std::size_t row : rows) selected.push_back(values[row]);
  return selected;
}

}  // namespace turnout::routing
