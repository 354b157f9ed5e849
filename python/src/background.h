// Fitting can go many seconds without a report, which is too long for Ctrl-C to wait.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "bindings.h"

namespace turnout::python {

// Runs `work` on another thread, and meanwhile does here what interruptible(report) does. If that raises, the
// work is left to end at its next report. So it must own all that it uses, and must not call Python.
void run_in_background(std::function<void(const ProgressCallback&)> work, nb::handle report);

template <typename Work>
auto in_background(Work work, nb::handle report) {
  const auto result = std::make_shared<std::optional<decltype(work(ProgressCallback()))>>();
  run_in_background(
      [result, work = std::move(work)](const ProgressCallback& progress) { result->emplace(work(progress)); },
      report);
  return std::move(*result).value();
}

}  // namespace turnout::python
