#include "serving/server/workers.h"

#include <algorithm>

#include "serving/server/route_task.h"

namespace turnout::serving {
namespace {

// These threads only wait, so their number need not follow the cores.
constexpr int kMinLlmCalls = 8;

}  // namespace

Workers::Workers(int workers, int threads_per_pass, const http::QueueLimits& limits, Metrics& metrics,
                 http::Log log)
    : threads_per_pass_(threads_per_pass),
      metrics_(metrics),
      log_(std::move(log)),
      short_({.threads_per_caller = workers, .limits = limits}, log_),
      long_({.threads_per_caller = workers, .limits = limits, .is_background = true}, log_),
      llm_({.threads_per_caller = std::max(workers, kMinLlmCalls), .limits = limits}, log_) {}

bool Workers::route(RouteJob job) {
  const std::string caller = job.caller.name;
  const bool bypasses_limits = job.bypasses_limits;
  auto task = std::make_unique<RouteTask>(std::move(job), threads_per_pass_, metrics_, log_);
  http::FairQueue& queue = task->calls_llm() ? llm_ : queue_for(task->length());
  return queue.push(caller, std::move(task), bypasses_limits);
}

void Workers::compute(Caller caller, Length length, std::function<bool()> slice) {
  queue_for(length).push(caller.name, http::task_of(std::move(slice), std::move(caller.stop)), true);
}

std::size_t Workers::waiting_texts() const {
  return short_.waiting_texts() + long_.waiting_texts() + llm_.waiting_texts();
}

std::uint64_t Workers::abandoned() const {
  return short_.abandoned() + long_.abandoned() + llm_.abandoned();
}

void Workers::stop() {
  long_.stop();
  short_.stop();
  llm_.stop();
}

}  // namespace turnout::serving
