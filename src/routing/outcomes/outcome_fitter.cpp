#include "routing/outcomes/outcome_fitter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "routing/linalg/solvers.h"
#include "routing/outcomes/coverage.h"

namespace turnout::routing {
namespace {

SizeScale size_scale_of(std::span<const double> bytes) {
  constexpr double kDeviation = 0.5;     // beside the kernel's inputs, whose length is at most 1
  constexpr double kMinVariance = 0.01;  // prompts of one length say nothing of other lengths
  const auto count = static_cast<double>(bytes.size());
  double mean = 0;
  double variance = 0;
  for (const double size : bytes) mean += std::log1p(size) / count;
  for (const double size : bytes) variance += std::pow(std::log1p(size) - mean, 2) / count;
  const auto [low, high] = std::ranges::minmax(bytes);
  return {static_cast<float>(mean), static_cast<float>(kDeviation / std::sqrt(variance + kMinVariance)),
          static_cast<float>(std::log1p(low)), static_cast<float>(std::log1p(high))};
}

// A log of likes alone makes every model look perfect, whatever it did on the calls that nobody liked.
bool scores_vary(const OutcomeTable& table) {
  constexpr double kMinDifference = 0.02;
  constexpr double kMinShare = 0.03;
  std::vector<double> scores;
  for (const OutcomeTable::Row& row : table.rows) {
    for (const OutcomeTable::Cell& cell : row.cells) {
      if (cell.score) scores.push_back(*cell.score);
    }
  }
  const auto middle = scores.begin() + std::ssize(scores) / 2;
  std::ranges::nth_element(scores, middle);
  const auto apart = std::ranges::count_if(
      scores, [median = *middle](double score) { return std::abs(score - median) > kMinDifference; });
  return static_cast<double>(apart) >= kMinShare * static_cast<double>(scores.size());
}

// A pick's probability holds for its own log. Beside another log, which gave the model many such prompts, a
// few rare picks would outweigh all of those.
OutcomeTable with_capped_weights(OutcomeTable table, const Estimates::ShareScored& share_scored) {
  constexpr double kMaxWeight = 2;  // in weights of a score that has no probability
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    for (std::size_t model = 0; model < table.models.size(); ++model) {
      std::optional<double>& chance = table.rows[row].cells[model].chance;
      if (chance) chance = std::max(*chance, share_scored(row, model) / kMaxWeight);
    }
  }
  return table;
}

std::vector<std::size_t> dearest_first(const Estimates& estimates) {
  std::vector<double> costs(estimates.models());
  for (std::size_t model = 0; model < costs.size(); ++model)
    costs[model] = estimates.value_of_model(model, model).cost;
  std::vector<std::size_t> order = indices(costs.size());
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t model) { return costs[model]; });
  return order;
}

// A cheaper model counts as better than a dearer one only if it is ahead by more than a standard error, on
// the prompts where they can be compared. Otherwise one that got all the easy prompts would win.
std::vector<std::size_t> best_first(const Estimates& estimates, const Matrix& comparable,
                                    std::span<const std::size_t> centres) {
  std::vector<PolicyValue> values;
  values.reserve(estimates.models());
  for (std::size_t model = 0; model < estimates.models(); ++model)
    values.push_back(estimates.value_of_model(model, model));
  std::vector<std::size_t> order = dearest_first(estimates);
  std::size_t best = order[0];
  for (const std::size_t model : order) {
    std::vector<std::size_t> choices(centres.size());
    std::ranges::transform(centres, choices.begin(), [&](std::size_t centre) {
      return comparable[centre][model] > 0 && comparable[centre][best] > 0 ? model : best;
    });
    const PolicyValue swapped = estimates.value_of(choices, best);
    const auto rows = static_cast<double>(centres.size());
    const double error = swapped.kept_error * std::max(values[best].quality, 1 / rows);
    if (swapped.quality - values[best].quality > error) best = model;
  }
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t model) {
    return std::pair(model == best, values[model].quality);
  });
  return order;
}

void summarise_models(const OutcomeTable& table, const Estimates& estimates,
                      std::span<const Forecast> forecasts, std::span<const std::size_t> order,
                      OutcomeFit& fit) {
  for (std::size_t model = 0; model < table.models.size(); ++model) {
    const PolicyValue alone = estimates.value_of_model(model, model);
    fit.info.models.push_back({table.models[model], table.count(model), alone.quality, alone.cost});
    const auto untried = std::ranges::count_if(
        forecasts, [model](const Forecast& row) { return !row.models[model].is_tried; });
    fit.untried.push_back(static_cast<double>(untried) / static_cast<double>(forecasts.size()));
  }
  fit.info.best_model = table.models[order[0]];
  if (fit.info.models[order[1]].quality > fit.info.models[order[0]].quality) fit.rival = order[1];
}

void summarise_dial(const HeldOutChoices::Value& value, OutcomeInfo& info) {
  const auto& [measured, kept] = value;
  // More than all of the quality is mostly the luck of the price that was chosen.
  info.kept = std::clamp(kept, 0.0, 1.0);
  info.kept_low = std::clamp(measured.kept - kErrorsIn95 * measured.kept_error, 0.0, info.kept);
  info.kept_high = std::clamp(measured.kept + kErrorsIn95 * measured.kept_error, info.kept, 1.0);
  info.saving = measured.saving;
  for (std::size_t model = 0; model < info.models.size(); ++model)
    info.models[model].share = measured.shares[model];
}

}  // namespace

OutcomeFitter::OutcomeFitter(const OutcomeTable& table, std::vector<Tap> taps, std::vector<double> bytes,
                             std::vector<int> folds, ThreadPool& pool)
    : table_(table),
      taps_(std::move(taps)),
      bytes_(std::move(bytes)),
      folds_(std::move(folds)),
      pool_(pool),
      size_(size_scale_of(bytes_)) {}

void OutcomeFitter::add(std::span<const Features> rows) {
  constexpr std::size_t kSampleRows = 10000;
  for (; !map_ && !rows.empty(); rows = rows.subspan(1)) {
    if (sample_.rows() == 0) sample_ = Matrix(0, rows[0].values.size());
    sample_.append_row(rows[0].values);
    if (sample_.rows() == std::min(kSampleRows, table_.rows.size())) map_sample();
  }
  std::vector<std::span<const float>> values;
  for (const Features& row : rows) values.push_back(row.values);
  if (!values.empty()) add_places(values);
}

void OutcomeFitter::map_sample() {
  constexpr float kJitter = 1e-3F;  // centres may coincide
  const PromptMap& map = map_.emplace(sample_, taps_.size(), pool_);
  Matrix kernel = map.kernel_of_centres(pool_);
  for (std::size_t i = 0; i < kernel.rows(); ++i) kernel[i][i] += kJitter;
  whitening_ = inverse_root(kernel);
  inputs_ = Matrix(table_.rows.size(), map.centres() + 2);
  std::vector<std::span<const float>> values;
  values.reserve(sample_.rows());
  for (std::size_t row = 0; row < sample_.rows(); ++row) values.emplace_back(sample_[row]);
  add_places(values);
  sample_ = {};
}

void OutcomeFitter::add_places(std::span<const std::span<const float>> rows) {
  const std::size_t first = centres_.size();
  centres_.resize(first + rows.size());
  pool_.for_each(rows.size(), [&](std::size_t i) {
    const PromptMap::Place place = map_.value().place(rows[i]);
    centres_[first + i] = place.centre;
    std::vector<float> inputs = multiply(place.kernel, whitening_);
    inputs.insert(inputs.end(), {size_(bytes_[first + i]), kConstantInput});
    std::ranges::copy(inputs, inputs_[first + i].begin());
  });
}

std::vector<Regression> OutcomeFitter::regress_scores() const {
  constexpr std::array kPenalties{0.3, 1.0, 3.0, 10.0, 30.0, 100.0};
  std::vector<Targets> scores(table_.models.size());
  for (const OutcomeTable::Row& row : table_.rows) {
    for (std::size_t model = 0; model < scores.size(); ++model)
      scores[model].push_back(row.cells[model].score);
  }
  return regress_jointly(inputs_, folds_, scores, kPenalties, pool_);
}

std::vector<Regression> OutcomeFitter::regress_costs(std::vector<float>& scales) const {
  constexpr std::array kPenalties{2.0};
  constexpr double kFloor = 0.01;  // of the mean, so that a free call has a logarithm
  std::vector<Targets> logs(table_.models.size());
  std::vector<double> totals(logs.size());
  for (std::size_t model = 0; model < logs.size(); ++model) {
    double count = 0;
    for (const OutcomeTable::Row& row : table_.rows) {
      logs[model].push_back(row.cells[model].cost);
      totals[model] += logs[model].back().value_or(0);
      count += logs[model].back() ? 1 : 0;
    }
    for (std::optional<double>& cost : logs[model]) {
      if (cost) cost = totals[model] > 0 ? std::log(*cost / totals[model] * count + kFloor) : 0;
    }
  }
  std::vector<Regression> fits = regress_jointly(inputs_, folds_, logs, kPenalties, pool_);
  // The exponential of a mean logarithm is too low, so the forecasts are scaled to what was spent.
  for (std::size_t model = 0; model < logs.size(); ++model) {
    double forecast = 0;
    for (std::size_t row = 0; row < table_.rows.size(); ++row)
      forecast += logs[model][row] ? std::exp(fits[model].held_out[row]) : 0;
    scales.push_back(static_cast<float>(totals[model] / forecast));
  }
  return fits;
}

// With the whitening folded in, so that routing need not apply it.
Matrix OutcomeFitter::weights_of(std::span<const Regression> scores,
                                 std::span<const Regression> costs) const {
  const Matrix unwhitening = whitening_.transposed();
  Matrix by_target(0, inputs_.columns());
  for (const std::span<const Regression> fits : {scores, costs}) {
    for (const Regression& fit : fits) {
      std::vector<float> weights = fit.weights;
      std::ranges::copy(multiply(std::span(fit.weights).first(whitening_.rows()), unwhitening),
                        weights.begin());
      by_target.append_row(weights);
    }
  }
  return by_target.transposed();
}

OutcomeFit OutcomeFitter::finish(double quality) {
  const std::size_t models = table_.models.size();
  std::vector<float> cost_scales;
  const std::vector<Regression> scores = regress_scores();
  const std::vector<Regression> costs = regress_costs(cost_scales);
  Coverage found = coverage_of(table_, centres_, map_.value().kernel_of_centres(pool_));
  Matrix& coverage = found.tried;
  std::vector<Forecast> forecasts(table_.rows.size());
  for (std::size_t row = 0; row < forecasts.size(); ++row) {
    for (std::size_t model = 0; model < models; ++model) {
      forecasts[row].models.push_back(forecast_of(scores[model].held_out[row], costs[model].held_out[row],
                                                  cost_scales[model], coverage[centres_[row]][model]));
    }
  }
  const auto share_scored = [&](std::size_t row, std::size_t model) {
    return coverage[centres_[row]][model];
  };
  Estimates estimates(with_capped_weights(table_, share_scored), forecasts, share_scored);
  OutcomeFit fit{{}, {quality, {}}, {}, {}, scores_vary(table_)};
  std::vector<std::size_t> order =
      fit.scores_vary ? best_first(estimates, found.comparable, centres_) : dearest_first(estimates);
  summarise_models(table_, estimates, forecasts, order, fit);

  // From here on, what cannot be known is taken to favour the best model.
  for (std::size_t centre = 0; centre < coverage.rows(); ++centre)
    coverage[centre][order[0]] = found.comparable[centre][order[0]];
  for (std::size_t model = 0; model < models; ++model) {
    const bool is_unknown = !fit.scores_vary || fit.info.models[model].outcomes < kMinOutcomes;
    for (std::size_t centre = 0; is_unknown && centre < coverage.rows(); ++centre)
      coverage[centre][model] = 0;
    for (std::size_t row = 0; row < forecasts.size(); ++row) {
      if (coverage[centres_[row]][model] > 0) continue;
      forecasts[row].models[model].is_tried = false;
      estimates.assume_score(row, model, assumed_quality(forecasts[row], model, order[0]));
    }
  }
  const HeldOutChoices held_out{estimates, forecasts, order};
  Dial dial(held_out);
  summarise_dial(held_out.at(dial.price_for(quality)), fit.info);
  Matrix weights = weights_of(scores, costs);
  fit.head = std::make_shared<const OutcomeHead>(
      OutcomeHead::Parts{taps_, std::move(map_).value(), size_, std::move(weights), std::move(cost_scales),
                         std::move(coverage), std::move(order), std::move(dial)});
  return fit;
}

}  // namespace turnout::routing
