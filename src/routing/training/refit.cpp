#include "routing/training/refit.h"

#include <map>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/provenance.h"
#include "routing/router/outcome_method.h"
#include "routing/training/fitting.h"
#include "routing/training/learning.h"
#include "routing/training/training.h"

namespace turnout::routing {
namespace {

TrainOptions options_of(const Router::State& state, std::vector<RouteDetails> routes) {
  // Every route has been seen to exist, so one that is known by its name alone may demand confidence.
  for (const std::string& name : state.info.routes) routes.push_back({name});
  return {.method = state.info.method,
          .layers = state.info.layers,
          .max_tokens = state.info.max_tokens,
          .settings = state.info.settings,
          .precision = state.info.precision,
          .calibrate = !state.classifier.stages.back().calibration.confidence_weights.empty(),
          .early_exit = state.trained_with.early_exit,
          .routes = std::move(routes),
          .max_error = state.trained_with.max_error,
          .harness_tags = state.recipe.harness_tags};
}

// A router's own examples, and the options that would train it again.
class Refitter {
 public:
  Refitter(const Router& router, const std::vector<Example>& validation, const ProgressCallback& progress)
      : state_(Router::State::of(router)), progress_(progress) {
    refuse_outcome_router(state_.info, "be refitted", "train it again on its data");
    require_labels(validation);
    if (!state_.keeps_rows()) {
      fail<UsageError>("a router of the method {} cannot be refitted; export its examples and train it again",
                       excerpt(state_.info.method));
    }
    if (state_.trained_with.validation && validation.empty()) {
      fail<UsageError>(
          "the router was calibrated on validation examples, and a refit without them would lose that{}; "
          "give them to the refit too",
          state_.trained_with.max_error ? " and its error budget" : "");
    }
    const ExampleStore& store = state_.examples;
    Dataset dataset = dataset_of(store, state_.info);
    for (const std::size_t row : learned_texts(store)) dataset.routes[store.route(row)].learned = true;
    all_.examples = std::move(dataset.examples);
    for (const std::size_t row : example_rows(store)) all_.identities.push_back(store.identity(row));
    options_ = options_of(state_, std::move(dataset.routes));
    options_.validation = validation;
  }

  Router fit_all() const { return fit(arrange(all_.examples, all_.identities, is_correction), options_); }

  // Fits the router as it is and as it would be, holding out a fifth of its examples but no corrections.
  GateResult compare_on_own_rows() const {
    std::vector<Example> held_out;
    FitRows rest;
    std::map<std::string_view, std::size_t> seen;
    for (std::size_t i = 0; i < all_.examples.size(); ++i) {
      const Example& example = all_.examples[i];
      if (example.route && !is_correction(all_.identities[i].history) &&
          ++seen[*example.route] % kFolds == 2) {
        held_out.push_back(example);
      } else {
        rest.add(example, all_.identities[i]);
      }
    }
    if (held_out.empty()) return {};
    TrainOptions options = options_;
    options.early_exit = false;
    options.validation.clear();
    const auto is_unfitted = [](const History& history) {
      return is_correction(history) || history.unfitted;
    };
    const FitRows as_it_is = arrange(rest.examples, rest.identities, is_unfitted);
    const FitRows refitted = arrange(rest.examples, rest.identities, is_correction);
    const Router after = fit(refitted, options);
    return check_replacement(as_it_is.fitted == refitted.fitted ? after : fit(as_it_is, options), after,
                             held_out, {}, progress_);
  }

  // Says why the new fit falls short of the error budget that the router was trained with, if it does.
  std::optional<std::string> budget_refusal(const Router& refitted) const {
    // A router that learned under an earlier release knows only that a budget was asked for.
    const auto missed_it = [](const RouterInfo& info) { return info.budget && !info.budget->promised; };
    const std::optional<double> max_error = state_.trained_with.max_error;
    if (!max_error || missed_it(state_.info)) return std::nullopt;
    if (!missed_it(refitted.info()))
      return budget_broken_by_corrections(refitted, options_.validation, progress_);
    return fmt::format(
        "it cannot promise that at most {:g}% of routed requests go wrong; give it more validation examples, "
        "or train it with more random labels",
        100 * *max_error);
  }

 private:
  Router fit(const FitRows& rows, const TrainOptions& options) const {
    Training training(
        rows.to_fit(), options, [&](std::string_view) { return state_.classifier.loaded; }, progress_);
    training.keep_traffic_of(state_);
    Router::State state = with_remaining_rows(training.finish(*state_.classifier.loaded->backbone), rows,
                                              state_.examples.free_id(), progress_);
    if (state.made_outside == state_.made_outside) state.info.model = state_.info.model;
    state.info.bundled = state_.info.bundled;
    state.lineage = state_.lineage;
    return Router::State::to_router(std::move(state));
  }

  const Router::State& state_;
  const ProgressCallback& progress_;
  FitRows all_;
  TrainOptions options_;
};

Router without_advice_to_refit(const Router& router) {
  Router::State state = Router::State::of(router);
  if (std::erase(state.info.advice, kAdviceToRefit) == 0) return router;
  return Router::State::to_router(std::move(state));
}

}  // namespace

Router fit_again(const Router& router, const std::vector<Example>& validation,
                 const ProgressCallback& progress) {
  return Refitter(router, validation, progress).fit_all();
}

Refit gated_refit(const Router& router, const std::vector<Example>& validation, const RefitCheck& check,
                  const ProgressCallback& progress) {
  const Refitter refitter(router, validation, progress);
  GateResult result = check ? GateResult() : refitter.compare_on_own_rows();
  Router refitted = router;
  if (!result.refusal) {
    refitted = refitter.fit_all();
    result.refusal = refitter.budget_refusal(refitted);
  }
  if (!result.refusal && check) result = check(refitted);
  return {.router = result.refusal ? without_advice_to_refit(router) : refitted,
          .kept = !result.refusal,
          .held_out = result.examples,
          .before = result.before,
          .after = result.after,
          .reason = result.refusal.value_or(""),
          .routing_before = result.routing_before,
          .routing_after = result.routing_after};
}

}  // namespace turnout::routing

namespace turnout {

Refit refit(const Router& router, const RefitOptions& options, const ProgressCallback& progress) {
  routing::require_labels(options.check);
  const routing::RefitCheck check = [&](const Router& refitted) {
    return routing::check_replacement(router, refitted, options.check, {}, progress);
  };
  return routing::gated_refit(router, options.validation, options.check.empty() ? nullptr : check, progress);
}

Dataset export_dataset(const Router& router) {
  routing::refuse_outcome_router(router.info(), "be exported, since it keeps none of its prompts",
                                 "use the data that it was trained on");
  return routing::dataset_of(Router::State::of(router).examples, router.info());
}

}  // namespace turnout
