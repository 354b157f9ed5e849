#include "routing/outcomes/outcome_table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/example_store.h"
#include "routing/format/route_details.h"

namespace turnout::routing {
namespace {

void check_outcome(const ModelOutcome& outcome, const Example& example) {
  constexpr double kMaxCost = 1e15;  // so that costs and their squares fit a float
  const auto require = [&](bool holds, std::string_view what, double value, std::string_view range) {
    if (holds) return;
    fail("{}: the {} of '{}' is {}; make it {}", place_of(example), what, excerpt(outcome.model), value,
         range);
  };
  const double cost = outcome.cost.value_or(0);
  const double probability = outcome.probability.value_or(1);
  require(outcome.score >= 0 && outcome.score <= 1, "score", outcome.score, "a number from 0 to 1");
  require(cost >= 0 && cost <= kMaxCost, "cost", cost, "a number from 0 to 1e15");
  require(probability > 0 && probability <= 1, "probability", probability, "above 0 and at most 1");
}

std::vector<std::string> models_in(std::span<const Example> examples) {
  constexpr std::size_t kMaxModels = 256;
  std::set<std::string> models;
  for (const Example& example : examples) {
    if (example.outcomes.empty() || example.route) {
      fail("{}: has a label where outcomes are needed; give only rows with models' scores and costs",
           place_of(example));
    }
    for (const ModelOutcome& outcome : example.outcomes) {
      check_outcome(outcome, example);
      if (models.insert(outcome.model).second) check_route_name(outcome.model, example);
      if (models.size() > kMaxModels)
        fail("{}: the data has over {} models; keep those that you would choose among", place_of(example),
             kMaxModels);
    }
  }
  return {models.begin(), models.end()};
}

class RunningMean {
 public:
  void add(std::optional<double> value) {
    if (!value) return;
    sum_ += *value;
    ++count_;
  }
  std::optional<double> mean() const { return count_ > 0 ? std::optional(sum_ / count_) : std::nullopt; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

OutcomeTable::Cell cell_of(const std::string& model, std::span<const Example* const> calls) {
  RunningMean score;
  RunningMean cost;
  RunningMean chance;
  for (const Example* call : calls) {
    for (const ModelOutcome& outcome : call->outcomes) {
      if (outcome.model != model) continue;
      score.add(outcome.score);
      cost.add(outcome.cost);
      // A certain pick says nothing of how often such prompts go to the model.
      if (outcome.probability.value_or(1) < 1)
        chance.add(1 - std::pow(1 - outcome.probability.value_or(1), calls.size()));
    }
  }
  return {score.mean(), cost.mean(), chance.mean()};
}

}  // namespace

OutcomeTable::OutcomeTable(std::span<const Example> examples, std::vector<std::string> wanted)
    : models(models_in(examples)) {
  if (!wanted.empty()) models = std::move(wanted);
  std::map<std::int64_t, std::vector<const Example*>> by_prompt;
  for (const Example& example : examples) by_prompt[hash_of(example.request)].push_back(&example);
  rows.reserve(by_prompt.size());
  for (auto& [hash, calls] : by_prompt) {
    Row& row = rows.emplace_back();
    for (const std::string& model : models) row.cells.push_back(cell_of(model, calls));
    row.examples = std::move(calls);
    if (std::ranges::none_of(row.cells, [](const Cell& cell) { return cell.score.has_value(); }))
      rows.pop_back();
  }
}

std::size_t OutcomeTable::count(std::size_t model) const {
  return std::ranges::count_if(rows, [model](const Row& row) { return row.cells[model].score.has_value(); });
}

bool OutcomeTable::is_complete() const {
  const auto is_whole = [](const Cell& cell) { return cell.score && cell.cost; };
  return std::ranges::all_of(rows, [&](const Row& row) { return std::ranges::all_of(row.cells, is_whole); });
}

bool has_outcomes(std::span<const Example> examples) {
  return std::ranges::any_of(examples, [](const Example& example) { return !example.outcomes.empty(); });
}

void require_labels(std::span<const Example> examples) {
  for (const Example& example : examples) {
    if (example.outcomes.empty()) continue;
    fail(
        "{}: has models' outcomes where a label is needed; give labelled examples, or train a router on the "
        "outcomes",
        place_of(example));
  }
}

}  // namespace turnout::routing
