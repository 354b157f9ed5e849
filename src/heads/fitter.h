#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "heads/head.h"
#include "heads/settings.h"
#include "turnout/runtime.h"

namespace turnout {

inline constexpr int kFolds = 5;
inline constexpr int kNeverHeldOut = -1;
// This many held-out rows pin accuracy to about a point, so further folds are not worth their time.
inline constexpr std::size_t kEnoughHeldOut = 3000;

struct FitRow {
  Features features;
  std::size_t route = 0;
  int fold = kNeverHeldOut;  // every route keeps some rows outside each fold
};

// A training row as scored by a fit that had not seen it.
struct HeldOut {
  std::size_t route = 0;
  Scores scores;
};

struct FittedHead {
  std::shared_ptr<const Head> head;
  std::vector<HeldOut> held_out;
};

struct Fit {
  std::vector<FittedHead> stages;
  Settings settings;                  // all that were used: given, default and chosen
  bool temperature_is_given = false;  // calibration must then leave it
};

struct FitContext {
  const ModelShape& shape;
  std::optional<int> deepest_layer;  // the user's limit, within the model's
  const Settings& settings;
  std::size_t routes;
  ThreadPool& pool;
  const ProgressCallback& progress;
};

// Fits one method's heads from a stream of rows, which come in an order unrelated to their routes.
class Fitter {
 public:
  virtual ~Fitter() = default;

  // What add() needs, which may be more than the fitted heads will.
  virtual const std::vector<Tap>& taps() const = 0;
  // The features last until the call returns.
  virtual void add(std::span<const FitRow> rows) = 0;
  virtual Fit finish() = 0;
};

// The share of rows whose own route scores highest; 0 if there are none.
double accuracy_of(std::span<const HeldOut> rows);

}  // namespace turnout
