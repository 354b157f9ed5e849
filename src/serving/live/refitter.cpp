#include "serving/live/refitter.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "routing/router/view.h"
#include "routing/training/refit.h"

namespace turnout::serving::live {
namespace {

// As the refit's entry will keep them, and without those that have been erased.
std::vector<Example> read_validation(const LiveOptions& options, const View& view) {
  std::vector<Example> validation;
  if (!options.validation.empty()) {
    for (Example& example : read_examples(options.validation)) {
      if (!view.resolved.erased->matches(example.request))
        validation.push_back({storable(std::move(example.request)), std::move(example.route)});
    }
  } else if (routing::needs_validation(view.result.file->router())) {
    fail(
        "the router was calibrated on validation examples, and a refit without them would lose that and any "
        "error budget; start the server with --validate FILE, or give the router `validate`");
  }
  return validation;
}

}  // namespace

void Refitter::start() {
  if (!context_.options.validation.empty() || !context_.options.check.empty())
    measuring_thread_ = std::jthread([this] { measure_in_background(); });
}

bool Refitter::start_refit() {
  const auto refit = [this] {
    Attempt attempt;
    try {
      try_refit(attempt);
    } catch (const std::exception& error) {
      attempt.outcome = Attempt::Outcome::kRefused;
      attempt.message = error.what();
    }
    last_.set(context_.report("refit", std::move(attempt)));
  };
  return last_.with_lock([&](Attempt& last) {
    if (last.outcome == Attempt::Outcome::kRunning) return false;
    refitting_thread_ = std::jthread(refit);  // this joins the last one, which has only to return
    last = {Attempt::Outcome::kRunning, record_time()};
    return true;
  });
}

void Refitter::refit_if_due(Applier& applier) {
  const std::shared_ptr<const View> now = tail_.view();
  const std::size_t lessons = now->resolved.lessons.size();
  applier.lessons_at_refit = std::min(applier.lessons_at_refit, lessons);  // after an undo
  const std::size_t since = lessons - std::max(applier.lessons_at_refit, now->result.fitted);
  if (context_.options.refit_after > 0 && !now->resolved.frozen && since >= context_.options.refit_after)
    start_refit();
}

// A refit starts from the file and the lessons, never from an earlier refit, so that a restart needs one fit.
void Refitter::try_refit(Attempt& attempt) {
  const LiveOptions& options = context_.options;
  std::shared_ptr<void> only_one;
  if (context_.shared != nullptr)
    only_one =
        context_.shared->lock("refitting " + options.name, {.wait = {}, .lease = std::chrono::hours(1)});
  follower_.catch_up();
  LogReplayer replayer;
  const std::shared_ptr<const View> before = applier_.with_lock([&](Applier& applier) {
    std::shared_ptr<const View> now = tail_.view();
    replayer = applier.replayer();
    applier.lessons_at_refit = now->resolved.lessons.size();
    return now;
  });
  if (before->resolved.frozen) fail<StateConflict>("the router's learning is frozen; thaw it first");
  const bool runs_elsewhere = context_.shared != nullptr && !only_one;
  if (runs_elsewhere || (before->result.refit && before->result.fitted == before->resolved.lessons.size())) {
    attempt.outcome = Attempt::Outcome::kUnchanged;
    attempt.message =
        runs_elsewhere ? "another replica is refitting it" : "nothing has been learned since the last refit";
    return;
  }
  ResolvedLog resolved = before->resolved;
  resolved.refits = {};
  std::vector<Example> validation = read_validation(options, *before);
  ReplayState fitted = replayer.replay(resolved, context_.unless_stopping).state;
  const routing::RefitCheck check = [&](const Router& refitted) {
    return context_.score(before->snapshot->router, refitted, 0, attempt);
  };
  const Refit result = routing::gated_refit(
      fitted.router, validation, options.check.empty() ? nullptr : check, context_.unless_stopping);
  if (result.held_out > 0) {
    attempt.before = result.before;
    attempt.after = result.after;
    attempt.routing_before = result.routing_before;
    attempt.routing_after = result.routing_after;
  }
  if (!result.kept) fail("{}", result.reason);
  fitted.router = result.router;

  const StoredChange entry = replayer.refit_for(resolved, std::move(validation));
  writer_.transaction([&](Applier& applier) {
    const std::shared_ptr<const View> now = tail_.view();
    if (now->resolved.frozen)
      fail<StateConflict>("the router's learning was frozen meanwhile; thaw it first");
    if (has_text_of(*now->resolved.erased, entry))
      fail<StateConflict>("one of its validation examples was erased meanwhile; refit the router again");
    attempt.message = fmt::format("now at version {}", applier.commit_refit(entry, fitted).version);
  });
  attempt.outcome = Attempt::Outcome::kKept;
}

void Refitter::measure_in_background() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kMinPause{200};
  constexpr int kPausePerWork = 10;
  std::string measured_version;
  std::string budget_fault;
  std::string check_fault;
  for (Clock::duration pause{}; sleep_unless_stopped(context_.stop, pause);) {
    pause = kMinPause;
    const Router router = tail_.view()->snapshot->router;
    if (std::exchange(measured_version, router.info().version) == router.info().version) continue;
    const Clock::time_point start = Clock::now();
    if (!context_.options.validation.empty()) measure_budget(router, budget_fault);
    // An LLM would be paid for each example.
    if (!context_.options.check.empty() && router.info().method != kLlmMethod)
      measure_check_file(router, check_fault);
    pause = std::max<Clock::duration>(pause, kPausePerWork * (Clock::now() - start));
  }
}

// `logged` is the last fault that was logged, so that each is logged once.
void Refitter::measure_budget(const Router& router, std::string& logged) {
  const std::optional<ErrorBudget>& budget = router.info().budget;
  std::optional<double> error;
  std::string fault;
  try {
    if (budget && budget->promised) {
      error = routing::routed_error_on(router, read_examples(context_.options.validation),
                                       context_.unless_stopping);
    }
  } catch (const std::exception& failure) {
    if (context_.stop.stop_requested()) return;
    fault = fmt::format("its error budget cannot be checked: {}", failure.what());
  }
  if (error && *error > budget->max_error) {
    fault = fmt::format(
        "{:.1f}% of the validation examples that it routes go wrong, and its error budget is {:g}%; look "
        "for wrong corrections among its changes, and undo them",
        100 * *error, 100 * budget->max_error);
  }
  if (std::exchange(logged, fault) != fault && (error || !fault.empty()))
    context_.log(fault.empty() ? "it is within its error budget again" : fault);
  routed_error_.set(error);
}

void Refitter::measure_check_file(const Router& router, std::string& logged) {
  try {
    check_routing_.set(
        routing::routing_on(router, read_examples(context_.options.check), context_.unless_stopping));
    logged.clear();
  } catch (const std::exception& failure) {
    if (context_.stop.stop_requested()) return;
    check_routing_.set(std::nullopt);
    if (std::exchange(logged, failure.what()) != failure.what())
      context_.log(fmt::format("it cannot be measured on the check file: {}", failure.what()));
  }
}

}  // namespace turnout::serving::live
