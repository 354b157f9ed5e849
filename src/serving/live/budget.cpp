// Lessons keep a router's thresholds, but wrong ones can break its error budget. Only measuring shows that.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "routing/training/gate.h"
#include "serving/live/state.h"

namespace turnout::serving {

void LiveRouter::State::watch_budget() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kMinPause{200};
  constexpr int kPausePerWork = 10;
  std::string measured;  // the router's version
  std::string said;
  for (Clock::duration pause{};;) {
    if (std::unique_lock lock(reading); wake.wait_for(lock, pause, [this] { return stopping.load(); }))
      return;
    pause = kMinPause;
    const Router router = view()->snapshot->router;
    const RouterInfo& info = router.info();
    if (std::exchange(measured, info.version) == info.version) continue;
    const Clock::time_point start = Clock::now();
    std::optional<double> error;
    std::string fault;
    try {
      if (info.budget && info.budget->promised)
        error = routing::routed_error_on(router, read_examples(options.validation), unless_stopping);
    } catch (const std::exception& failure) {
      if (stopping) return;
      fault = fmt::format("its error budget cannot be checked: {}", failure.what());
    }
    if (error && *error > info.budget->max_error) {
      fault = fmt::format(
          "{:.1f}% of the validation examples that it routes go wrong, and its error budget is {:g}%; look "
          "for "
          "wrong corrections among its changes, and undo them",
          100 * *error, 100 * info.budget->max_error);
    }
    if (std::exchange(said, fault) != fault && (error || !fault.empty()))
      say(fault.empty() ? "it is within its error budget again" : fault);
    pause = std::max<Clock::duration>(pause, kPausePerWork * (Clock::now() - start));
    const std::scoped_lock lock(reading);
    routed_error = error;
  }
}

}  // namespace turnout::serving
