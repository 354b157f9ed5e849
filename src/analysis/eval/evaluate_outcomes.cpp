#include <algorithm>
#include <limits>
#include <set>

#include "analysis/eval/outcome_baselines.h"
#include "base/fail.h"
#include "base/phrases.h"
#include "base/utf8.h"
#include "routing/router/outcome_method.h"
#include "routing/router/view.h"
#include "turnout/outcomes.h"

namespace turnout::analysis {
namespace {

using routing::Forecast;
using routing::OutcomeTable;

// A router's forecasts for a table whose columns are the models that the options permit.
class OutcomeTest {
 public:
  OutcomeTest(const Router& router, std::span<const Example> examples, const RouteOptions& options,
              const ProgressCallback& progress)
      : dial_(routing::outcome_head_of(router).dial()),
        order_(routing::permitted_models(router, options)),
        table_(examples, names_of(router.info(), order_)),
        forecasts_(forecasts_for(router, options, progress)),
        estimates_(table_, forecasts_, [shares = shares_scored()](std::size_t /*row*/, std::size_t model) {
          return shares[model];
        }) {
    std::vector<std::size_t> sorted = order_;
    std::ranges::sort(sorted);
    for (std::size_t& model : order_) model = std::ranges::lower_bound(sorted, model) - sorted.begin();
  }

  const OutcomeTable& table() const { return table_; }
  const routing::Estimates& estimates() const { return estimates_; }
  const std::vector<Forecast>& forecasts() const { return forecasts_; }
  std::size_t best() const { return order_[0]; }

  DialPoint at(double dial) const {
    const routing::Terms terms{order_, dial_.price_for(dial)};
    std::vector<std::size_t> choices(forecasts_.size());
    std::ranges::transform(forecasts_, choices.begin(),
                           [&](const Forecast& forecast) { return routing::choose_among(forecast, terms); });
    const routing::PolicyValue value = estimates_.value_of(choices, best());
    const double of_kept = routing::kErrorsIn95 * value.kept_error;
    const double of_saving = routing::kErrorsIn95 * value.saving_error;
    return {.dial = dial,
            .quality = value.quality,
            .cost = value.cost,
            .kept = value.kept,
            .kept_low = std::max(value.kept - of_kept, 0.0),
            .kept_high = value.kept + of_kept,
            .saving = value.saving,
            .saving_low = value.saving - of_saving,
            .saving_high = std::min(value.saving + of_saving, 1.0),
            .shares = value.shares};
  }

  std::vector<DialPoint> curve() const {
    constexpr int kSteps = 200;
    std::vector<DialPoint> points;
    for (int step = kSteps; step > 0; --step) {
      const double dial = static_cast<double>(step) / kSteps;
      if (!points.empty() && dial_.price_for(dial) == dial_.price_for(points.back().dial)) continue;
      if (DialPoint point = at(dial); points.empty() || point.shares != points.back().shares)
        points.push_back(std::move(point));
    }
    return points;
  }

 private:
  static std::vector<std::string> names_of(const RouterInfo& info, std::vector<std::size_t> models) {
    std::ranges::sort(models);
    return routing::select(info.routes, models);
  }

  std::vector<double> shares_scored() const {
    std::vector<double> shares(table_.models.size());
    for (std::size_t model = 0; model < shares.size(); ++model)
      shares[model] = static_cast<double>(table_.count(model)) / static_cast<double>(table_.rows.size());
    return shares;
  }

  std::vector<Forecast> forecasts_for(const Router& router, const RouteOptions& options,
                                      const ProgressCallback& progress) const {
    std::vector<std::size_t> columns;
    for (const std::string& model : table_.models) {
      if (table_.count(columns.size()) == 0)
        fail("the data has no outcome of '{}', which the router may choose; add some, or deny it",
             excerpt(model));
      columns.push_back(routing::route_index(router.info(), model));
    }
    std::vector<const Request*> requests;
    requests.reserve(table_.rows.size());
    for (const OutcomeTable::Row& row : table_.rows) requests.push_back(&row.examples[0]->request);
    std::vector<Forecast> forecasts = routing::forecast_all(router, requests, options, progress);
    for (Forecast& forecast : forecasts) forecast.models = routing::select(forecast.models, columns);
    return forecasts;
  }

  const routing::Dial& dial_;
  std::vector<std::size_t> order_;  // of the router's models until the constructor ends, and then of columns
  OutcomeTable table_;
  std::vector<Forecast> forecasts_;
  routing::Estimates estimates_;
};

void add_baselines(const OutcomeTest& test, OutcomeEvaluation& found) {
  const routing::Estimates& table = test.estimates();
  const std::size_t best = test.best();
  std::vector<double> lengths;
  for (const OutcomeTable::Row& row : test.table().rows)
    lengths.push_back(static_cast<double>(routing::text_of(row.examples[0]->request).size()));
  const double kept = found.at_dial.kept;
  found.baselines = {random_mix(table, best, kept), length_alone(table, best, kept, lengths)};
  if (found.estimated) return;
  found.baselines.push_back(oracle_of(table, best, kept));
  if (table.models() != 2) return;
  std::vector<double> gaps;
  for (const Forecast& forecast : test.forecasts()) {
    gaps.push_back(forecast.is_strange() ? std::numeric_limits<double>::infinity()
                                         : forecast.models[best].quality - forecast.models[1 - best].quality);
  }
  found.apgr = apgr_of(table, best, gaps);
  found.length_apgr = apgr_of(table, best, lengths);
}

void add_outcome_notes(const RouterInfo& info, std::span<const Example> examples, OutcomeEvaluation& found) {
  constexpr std::size_t kListed = 5;
  std::set<std::string> unknown;
  for (const Example& example : examples) {
    for (const ModelOutcome& outcome : example.outcomes) {
      if (routing::route_index(info, outcome.model) == routing::kNoRoute) unknown.insert(outcome.model);
    }
  }
  if (!unknown.empty()) {
    const auto quote = [](const std::string& name) { return fmt::format("'{}'", excerpt(name)); };
    found.notes.push_back(
        fmt::format("The outcomes of {} were left out, since the router lacks them: {}.",
                    counted(unknown.size(), "model"),
                    first_few(std::vector(unknown.begin(), unknown.end()), kListed, quote)));
  }
  if (found.estimated) {
    found.notes.emplace_back(
        "Not every model was scored on every prompt, so these are estimates. They hold if the models were "
        "picked at random, or the log has the probability of each pick.");
  }
  if (found.also_in_training > 0) {
    found.notes.push_back(
        fmt::format("The router was trained on {} of the {}, so the figures flatter it; test on others.",
                    found.also_in_training, counted(found.prompts, "prompt")));
  }
  const ModelSummary& top = *std::ranges::max_element(found.models, {}, &ModelSummary::quality);
  if (top.quality > std::ranges::find(found.models, found.best_model, &ModelSummary::model)->quality) {
    found.notes.push_back(
        fmt::format("On these prompts '{}' scores higher than '{}', the router's best model.",
                    excerpt(top.model), excerpt(found.best_model)));
  }
}

}  // namespace
}  // namespace turnout::analysis

namespace turnout {

OutcomeEvaluation evaluate_outcomes(const Router& router, std::span<const Example> examples,
                                    const ProgressCallback& progress, const RouteOptions& options) {
  const std::optional<OutcomeInfo>& own = router.info().outcomes;
  if (!own) fail<UsageError>("the router was trained on labels, not on outcomes; score it with evaluate()");
  if (examples.empty()) fail("there are no examples to evaluate on");
  const analysis::OutcomeTest test(router, examples, options, progress);
  const routing::OutcomeTable& table = test.table();
  OutcomeEvaluation found{.prompts = table.rows.size(),
                          .estimated = !table.is_complete(),
                          .best_model = table.models[test.best()],
                          .at_dial = test.at(options.quality.value_or(own->quality)),
                          .curve = test.curve()};
  for (std::size_t model = 0; model < table.models.size(); ++model) {
    const routing::PolicyValue alone = test.estimates().value_of_model(model, model);
    found.models.push_back(
        {table.models[model], table.count(model), alone.quality, alone.cost, found.at_dial.shares[model]});
  }
  analysis::add_baselines(test, found);
  found.unfamiliar = std::ranges::count_if(test.forecasts(), &routing::Forecast::is_strange);
  std::vector<Example> distinct;
  distinct.reserve(table.rows.size());
  for (const routing::OutcomeTable::Row& row : table.rows) distinct.push_back({row.examples[0]->request, {}});
  found.also_in_training = router.count_trained_on(distinct);
  analysis::add_outcome_notes(router.info(), examples, found);
  return found;
}

}  // namespace turnout
