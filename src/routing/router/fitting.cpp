#include "routing/router/fitting.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/router/decider.h"
#include "routing/router/learning.h"
#include "routing/router/marks.h"
#include "routing/router/provenance.h"
#include "routing/router/training.h"
#include "turnout/evaluation.h"

namespace turnout::routing {
namespace {

using Identity = ExampleStore::Identity;

// Examples, of which the first `fitted` are fitted on and the rest only looked up.
struct Rows {
  std::vector<Example> examples;
  std::vector<Identity> identities;
  std::size_t fitted = 0;
};

// The same, by their places among other examples.
struct Order {
  std::vector<std::size_t> places;
  std::size_t fitted = 0;
};

// Mistakes are no fair sample of a route: they lie at its borders, and a whitening and a probe that are
// fitted on them get worse. So corrections stay out of the fit, unless a route has nothing else.
template <typename StaysOut>
Order order_of(std::span<const Example> examples, std::span<const Identity> identities,
               std::vector<std::size_t> places, const StaysOut& stays_out) {
  std::set<std::optional<std::string>> fitted_routes{std::nullopt};
  for (const std::size_t i : places) {
    if (!stays_out(identities[i].history)) fitted_routes.insert(examples[i].route);
  }
  const auto is_fitted = [&](std::size_t i) {
    return !stays_out(identities[i].history) || !fitted_routes.contains(examples[i].route);
  };
  const std::size_t fitted = std::stable_partition(places.begin(), places.end(), is_fitted) - places.begin();
  return {std::move(places), fitted};
}

Rows rows_in(const Order& order, std::span<const Example> examples, std::span<const Identity> identities) {
  Rows rows{{}, {}, order.fitted};
  rows.examples.reserve(order.places.size());
  rows.identities.reserve(order.places.size());
  for (const std::size_t i : order.places) {
    rows.examples.push_back(examples[i]);
    rows.identities.push_back({identities[i].id, identities[i].history});
    rows.identities.back().history.unfitted = false;
  }
  return rows;
}

template <typename StaysOut>
Rows arrange(std::span<const Example> examples, std::span<const Identity> identities,
             const StaysOut& stays_out) {
  std::vector<std::size_t> places(examples.size());
  std::iota(places.begin(), places.end(), 0);
  return rows_in(order_of(examples, identities, std::move(places), stays_out), examples, identities);
}

bool is_correction(const History& history) {
  return history.correction;
}

// Adds the rows that stayed out of a fit, and gives all of them their identities.
void complete(const Rows& rows, std::int64_t free_id, const ProgressCallback& progress,
              Router::State& state) {
  std::vector<Identity> identities(rows.identities.begin(),
                                   rows.identities.begin() + static_cast<std::ptrdiff_t>(rows.fitted));
  if (rows.fitted < rows.examples.size()) {
    identities.resize(state.examples.free_id());
    identities.insert(identities.end(), rows.identities.begin() + static_cast<std::ptrdiff_t>(rows.fitted),
                      rows.identities.end());
    state = with_corrections(state, std::span(rows.examples).subspan(rows.fitted), progress);
  }
  state.examples = state.examples.identified(identities, free_id);
  count_changes(state.examples, state.info);
}

TrainOptions options_of(const Router::State& state, std::vector<RouteDetails> routes) {
  // Every route has been seen to exist, so one that is known by its name alone may demand confidence.
  for (const std::string& name : state.info.routes) routes.push_back({name});
  return {.method = state.info.method,
          .layers = state.info.layers,
          .max_tokens = state.info.max_tokens,
          .settings = state.info.settings,
          .precision = state.info.precision,
          .calibrate = !state.stages.back().calibration.confidence_weights.empty(),
          .early_exit = state.trained_with.early_exit,
          .routes = std::move(routes),
          .max_error = state.trained_with.max_error,
          .harness_tags = state.recipe.harness_tags};
}

Router fit_like(const Router::State& like, const Rows& rows, const TrainOptions& options,
                const ProgressCallback& progress) {
  Training training(
      std::span(rows.examples).first(rows.fitted), options, [&](std::string_view) { return like.loaded; },
      progress);
  Router::State state = training.finish(*like.loaded->backbone);
  complete(rows, like.examples.free_id(), progress, state);
  if (state.made_outside == like.made_outside) state.info.model = like.info.model;
  state.info.bundled = like.info.bundled;
  state.family = like.family;
  return Router::State::to_router(std::move(state));
}

void compare_marks(const Marks& before, const Marks& after, Refit& result) {
  result.before = before.right;
  result.after = after.right;
  if (after.right < before.right) {
    result.reason =
        fmt::format("it gets {:.1f}% of {} held-out examples right, where the router gets {:.1f}%",
                    100 * after.right, result.held_out, 100 * before.right);
  } else if (after.routed_right < before.routed_right - kMaxUnrouted - 1e-9) {
    result.reason =
        fmt::format("it routes {:.1f}% of {} held-out examples rightly, where the router routes {:.1f}%",
                    100 * after.routed_right, result.held_out, 100 * before.routed_right);
  }
}

// Fits the router as it is and as it would be, both without a fifth of the examples that are no corrections.
void compare_on_own_rows(const Router::State& state, const Rows& all, TrainOptions options,
                         const ProgressCallback& progress, Refit& result) {
  std::vector<Example> held_out;
  std::vector<std::size_t> rest;
  std::vector<std::size_t> seen(state.info.routes.size());
  for (std::size_t i = 0; i < all.examples.size(); ++i) {
    const Example& example = all.examples[i];
    if (example.route && !all.identities[i].history.correction &&
        ++seen[place_of_route(state, *example.route)] % kFolds == 2) {
      held_out.push_back(example);
    } else {
      rest.push_back(i);
    }
  }
  result.held_out = held_out.size();
  if (held_out.empty()) return;
  options.early_exit = false;
  options.validation.clear();
  const auto marks = [&](const Order& order) {
    return marks_on(fit_like(state, rows_in(order, all.examples, all.identities), options, progress),
                    held_out, progress);
  };
  const auto is_unfitted = [](const History& history) { return history.correction || history.unfitted; };
  const Order as_it_is = order_of(all.examples, all.identities, rest, is_unfitted);
  const Order refitted = order_of(all.examples, all.identities, rest, is_correction);
  const Marks after = marks(refitted);
  compare_marks(as_it_is.fitted != refitted.fitted ? marks(as_it_is) : after, after, result);
}

std::pair<Rows, TrainOptions> own_training_of(const Router& router, const std::vector<Example>& validation) {
  const Router::State& state = Router::State::of(router);
  if (!state.keeps_rows())
    fail<UsageError>("a router of the method {} cannot be refitted; export its examples and train it again",
                     excerpt(state.info.method));
  if (state.trained_with.validation && validation.empty()) {
    fail<UsageError>(
        "the router was calibrated on validation examples, and a refit without them would lose that{}; give "
        "them to the refit too",
        state.trained_with.max_error ? " and its error budget" : "");
  }
  Dataset dataset = export_dataset(router);
  for (const std::size_t row : learned_texts(state.examples))
    dataset.routes[state.examples.route(row)].learned = true;
  Rows all{std::move(dataset.examples), {}};
  for (const std::size_t row : example_rows(state.examples))
    all.identities.push_back(state.examples.identity(row));
  TrainOptions options = options_of(state, std::move(dataset.routes));
  options.validation = validation;
  return {std::move(all), std::move(options)};
}

Router fit_all(const Router::State& state, const Rows& all, const TrainOptions& options,
               const ProgressCallback& progress) {
  return fit_like(state, arrange(all.examples, all.identities, is_correction), options, progress);
}

// Corrections join a fit only after its thresholds have been set, and may break its error budget.
std::optional<std::string> fault_of_corrections(const Router& fitted, std::span<const Example> validation,
                                                const ProgressCallback& progress) {
  const std::optional<ErrorBudget>& budget = fitted.info().budget;
  if (!budget || !budget->promised || validation.empty() || fitted.info().corrections == 0)
    return std::nullopt;
  const double error = routed_error_on(fitted, validation, progress);
  if (error <= budget->max_error) return std::nullopt;
  return fmt::format(
      "with its corrections, {:.1f}% of the validation examples that it routes go wrong, and the budget is "
      "{:g}%; look for wrong corrections",
      100 * error, 100 * budget->max_error);
}

}  // namespace

std::shared_ptr<Router::State> train_router(
    std::span<const Example> examples, const TrainOptions& options, const Runtime& runtime,
    const std::function<inference::Model(std::string_view)>& open_model) {
  std::vector<Identity> identities;
  identities.reserve(examples.size());
  for (const Example& example : examples) identities.push_back({std::ssize(identities), history_of(example)});
  std::optional<Rows> rows;
  if (std::ranges::any_of(identities,
                          [](const Identity& row) { return row.history.learned || row.history.time != 0; })) {
    const bool looks_up = !find_method(options.method, options.settings).from_paper;
    rows =
        arrange(examples, identities, [&](const History& history) { return looks_up && history.correction; });
    examples = std::span(rows->examples).first(rows->fitted);
  }

  std::shared_ptr<inference::LoadedModel> loaded;
  const auto open = [&](std::string_view name) {
    inference::Model model =
        open_model ? open_model(name) : inference::Model::open(name, runtime.progress, runtime.threads);
    return loaded = std::make_shared<inference::LoadedModel>(std::move(model), runtime.threads);
  };
  Training training(examples, options, open, runtime.progress);
  const int layers_read = inference::deepest_layer(training.taps());
  loaded->load(training.state().extent(layers_read), runtime.progress);
  auto state = std::make_shared<Router::State>(training.finish(*loaded->backbone));
  if (state->info.layers < layers_read) loaded->load(state->extent(state->info.layers), {});
  if (rows) complete(*rows, std::ssize(identities), runtime.progress, *state);
  if (auto fault =
          fault_of_corrections(Router::State::to_router(*state), options.validation, runtime.progress)) {
    state->info.budget->promised = false;
    state->info.advice.push_back(*std::move(fault));
  }
  return state;
}

Router fit_again(const Router& router, const std::vector<Example>& validation,
                 const ProgressCallback& progress) {
  const auto [all, training] = own_training_of(router, validation);
  return fit_all(Router::State::of(router), all, training, progress);
}

// A repeat is no further evidence.
double routed_error_on(const Router& router, std::span<const Example> examples,
                       const ProgressCallback& progress) {
  std::set<std::pair<std::int64_t, std::optional<std::string>>> seen;
  std::vector<Example> distinct;
  for (const Example& example : examples) {
    if (seen.emplace(hash_of(example.request), example.route).second) distinct.push_back(example);
  }
  return evaluate(router, distinct, progress).routed_error.value_or(0);
}

std::optional<std::string> budget_fault(const Router& router, const Router& refitted,
                                        std::span<const Example> validation,
                                        const ProgressCallback& progress) {
  // A router that an earlier release has taught knows of its budget only that it was asked for.
  const auto has_missed_it = [](const Router& of) { return of.info().budget && !of.info().budget->promised; };
  const std::optional<double> max_error = Router::State::of(router).trained_with.max_error;
  if (!max_error || has_missed_it(router)) return std::nullopt;
  if (!has_missed_it(refitted)) return fault_of_corrections(refitted, validation, progress);
  return fmt::format(
      "it cannot promise that at most {:g}% of routed requests go wrong; give it more validation examples",
      100 * *max_error);
}

}  // namespace turnout::routing

namespace turnout {

using namespace routing;

Refit refit(const Router& router, const RefitOptions& options, const ProgressCallback& progress) {
  const Router::State& state = Router::State::of(router);
  const auto [all, training] = own_training_of(router, options.validation);

  Refit result{.router = router};
  if (options.check.empty()) compare_on_own_rows(state, all, training, progress, result);
  if (!result.reason.empty()) return result;
  const Router refitted = fit_all(state, all, training, progress);
  result.reason = budget_fault(router, refitted, options.validation, progress).value_or("");
  if (result.reason.empty() && !options.check.empty()) {
    result.held_out = options.check.size();
    const Marks before = marks_on(router, options.check, progress);
    compare_marks(before, marks_on(refitted, options.check, progress), result);
  }
  result.kept = result.reason.empty();
  if (result.kept) result.router = refitted;
  return result;
}

}  // namespace turnout
