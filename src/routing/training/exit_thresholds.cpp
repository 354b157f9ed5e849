#include "routing/training/exit_thresholds.h"

#include <algorithm>
#include <iterator>
#include <limits>

#include "routing/policy/calibration.h"
#include "routing/policy/certainty.h"
#include "routing/policy/logistic.h"
#include "routing/policy/out_of_fold.h"

namespace turnout::routing {
namespace {

// This many validation examples replace the folds, whose texts may be unlike them. Fewer join the folds.
constexpr std::size_t kEnoughValidation = 100;

std::size_t count_labelled(std::span<const HeldOut> rows) {
  return rows.size() - std::ranges::count(rows, kNoRoute, &HeldOut::route);
}

// A quantile of the scope scores of the rows of no route, or the lowest number if there are none.
float scope_of_negatives_at(double share, std::span<const HeldOut> rows) {
  std::vector<float> scopes;
  for (const HeldOut& row : rows) {
    if (row.route == kNoRoute) scopes.push_back(row.scores.scope);
  }
  if (scopes.empty()) return std::numeric_limits<float>::lowest();
  std::ranges::sort(scopes);
  return scopes[static_cast<std::size_t>(share * static_cast<double>(scopes.size()))];
}

// Traffic may lie further from the examples than they do from one another, and lower the threshold of scope.
// It may not lower it so far that what must be kept out is in scope.
float lowest_scope_threshold(const FittedHead& fitted) {
  if (!fitted.scope_prior) return std::numeric_limits<float>::lowest();
  if (fitted.near_misses.empty()) return *fitted.scope_prior;
  float floor = std::numeric_limits<float>::lowest();
  for (const auto& [rows, share] : kept_out_by(fitted))
    floor = std::max(floor, scope_of_negatives_at(share, rows));
  Calibration of_folds;
  fit_scope(fitted.held_out, fitted.scope_prior, of_folds);
  return std::min({of_folds.scope_midpoint, floor, fitted.scope_ceiling});
}

Stage calibrated(const FittedHead& fitted, bool fits_confidence) {
  std::vector<HeldOut> rows = fitted.validation;
  const bool replaces_folds = count_labelled(rows) >= kEnoughValidation;
  std::copy_if(fitted.held_out.begin(), fitted.held_out.end(), std::back_inserter(rows),
               [&](const HeldOut& row) { return !replaces_folds || row.route == kNoRoute; });
  Stage stage{fitted.head};
  Calibration& calibration = stage.calibration;
  if (fits_confidence) {
    // A hundred rows hold few mistakes to learn from, so the folds' weights are their prior.
    if (replaces_folds) fit_confidence(fitted.held_out, fitted.confidence_prior, calibration);
    fit_confidence(rows, centred_on(fitted.confidence_prior, calibration.confidence_weights), calibration);
    if (!fitted.certainty_prior.empty()) calibration.certainty_weights = fit_certainty(fitted);
  }
  fit_scope(rows, fitted.scope_prior, calibration);
  // Examples made from templates are nearer to one another than new text will be to any of them.
  if (!replaces_folds)
    calibration.scope_midpoint = std::min(calibration.scope_midpoint, fitted.scope_ceiling);
  if (!fitted.validation.empty())
    calibration.scope_midpoint = std::max(calibration.scope_midpoint, lowest_scope_threshold(fitted));
  return stage;
}

// `scores` chooses among the folds, their near misses and the validation examples.
std::vector<OutOfFoldRow> predict(std::span<const Stage> stages, const Fit& fit,
                                  std::vector<HeldOut> FittedHead::* scores) {
  std::vector<OutOfFoldRow> rows;
  for (const HeldOut& row : fit.stages[0].*scores) rows.push_back({row.route, {}, row.draw});
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i].predictions.push_back(
          prediction_of(stages[stage].calibration, (fit.stages[stage].*scores)[i].scores));
  }
  return rows;
}

std::vector<OutOfFoldRow> drawn_as(Draw draw, std::vector<OutOfFoldRow> rows) {
  std::erase_if(rows, [draw](const OutOfFoldRow& row) { return row.draw != draw; });
  return rows;
}

// Sets when an early stage answers and what it then says of scope. False if it should never answer.
bool fit_exit(std::span<const OutOfFoldRow> rows, std::span<const OutOfFoldRow> near_misses,
              std::size_t index, const Thresholds& thresholds, std::vector<Stage>& stages) {
  const std::optional<float> exit_score = fit_exit_score(rows, near_misses, index, thresholds);
  if (!exit_score) return false;
  std::vector<float> early;
  std::vector<float> last;
  for (const OutOfFoldRow& row : rows) {
    if (row.predictions[index].scope_score < *exit_score) continue;
    early.push_back(row.predictions[index].scope_score);
    last.push_back(row.predictions.back().scope_score);
  }
  stages[index].exit_score = *exit_score;
  follow_scope(early, last, stages.back().calibration, stages[index].calibration);
  return true;
}

struct CascadeMetrics {
  std::size_t rows = 0;
  double accuracy = 0;
  double early = 0;
};

CascadeMetrics metrics_of(std::span<const OutOfFoldRow> rows, std::span<const float> exit_scores,
                          const Thresholds& thresholds) {
  CascadeMetrics metrics;
  for (const OutOfFoldRow& row : rows) {
    if (row.route == kNoRoute) continue;
    const std::size_t stage = answering_stage(row, exit_scores, thresholds);
    ++metrics.rows;
    metrics.accuracy += row.predictions[stage].route == row.route ? 1 : 0;
    metrics.early += stage < exit_scores.size() ? 1 : 0;
  }
  const auto count = static_cast<double>(std::max<std::size_t>(metrics.rows, 1));
  return {metrics.rows, metrics.accuracy / count, metrics.early / count};
}

}  // namespace

void fit_stages(Fit& fit, const TrainOptions& options, Router::State& state) {
  std::vector<Stage>& stages = state.classifier.stages;
  Thresholds& thresholds = state.classifier.thresholds;
  const bool fits_confidence = options.calibrate && !fit.temperature_is_given;
  for (const FittedHead& fitted : fit.stages) stages.push_back(calibrated(fitted, fits_confidence));
  const FittedHead& last = fit.stages.back();
  if (fits_confidence && (!last.confidence_prior.empty() ||
                          count_labelled(last.held_out) + count_labelled(last.validation) > 0)) {
    thresholds.certainty = default_certainty(state.info.routes.size());
  }

  for (std::size_t index = stages.size() - 1; index-- > 0;) {
    std::vector<OutOfFoldRow> rows = predict(stages, fit, &FittedHead::held_out);
    for (OutOfFoldRow& row : predict(stages, fit, &FittedHead::validation)) rows.push_back(std::move(row));
    if (fit_exit(rows, predict(stages, fit, &FittedHead::near_misses), index, thresholds, stages)) continue;
    stages.erase(stages.begin() + static_cast<std::ptrdiff_t>(index));
    fit.stages.erase(fit.stages.begin() + static_cast<std::ptrdiff_t>(index));
  }

  std::vector<float> exit_scores(stages.size() - 1);
  for (std::size_t i = 0; i < exit_scores.size(); ++i) exit_scores[i] = stages[i].exit_score;
  const std::vector<OutOfFoldRow> folds = predict(stages, fit, &FittedHead::held_out);
  const std::vector<OutOfFoldRow> from_traffic = predict(stages, fit, &FittedHead::validation);
  const std::vector<OutOfFoldRow> validated = drawn_as(Draw::kNone, from_traffic);
  const std::vector<OutOfFoldRow> sample = drawn_as(Draw::kRandom, from_traffic);
  RouterInfo& info = state.info;
  if (options.max_error) {
    // The folds are kinder than traffic, so they count only if the rows from it are too few to promise
    // anything.
    const bool sample_can_promise = can_promise(0, sample.size(), *options.max_error);
    const std::size_t labelled =
        validated.size() - std::ranges::count(validated, kNoRoute, &OutOfFoldRow::route);
    std::vector<OutOfFoldRow> rows = validated;
    rows.insert(rows.end(), sample.begin(), sample.end());
    if (!sample_can_promise && labelled < kEnoughValidation)
      rows.insert(rows.end(), folds.begin(), folds.end());
    info.budget = meet_error_budget(rows, exit_scores, *options.max_error, thresholds);
    info.budget->on_sample = !sample.empty() && rows.size() == sample.size();
  }
  const CascadeMetrics on_folds = metrics_of(folds, exit_scores, thresholds);
  const CascadeMetrics on_validation = metrics_of(validated, exit_scores, thresholds);
  info.held_out = on_folds.rows;
  info.held_out_accuracy = on_folds.accuracy;
  info.held_out_early = on_folds.early;
  info.validated = on_validation.rows;
  info.validation_accuracy = on_validation.accuracy;
  info.held_out_routing = count_routing(folds, exit_scores, thresholds);
  info.near_miss_routing =
      count_routing(predict(stages, fit, &FittedHead::near_misses), exit_scores, thresholds);
  info.validation_routing = count_routing(validated, exit_scores, thresholds);
  info.sample_routing = count_routing(sample, exit_scores, thresholds);
}

}  // namespace turnout::routing
