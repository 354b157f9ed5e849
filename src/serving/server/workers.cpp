#include "serving/server/workers.h"

#include <algorithm>

#include "serving/server/route_task.h"

namespace turnout::serving {
namespace {

// These threads only wait, so their number need not follow the cores.
constexpr int kMinLlmCalls = 8;

}  // namespace

Workers::Workers(int workers, int threads_of_pass, const QueueLimits& limits, Metrics& metrics, Log log)
    : threads_of_pass_(threads_of_pass),
      metrics_(metrics),
      log_(std::move(log)),
      short_({.threads_of_caller = workers, .limits = limits}, log_),
      long_({.threads_of_caller = workers, .limits = limits, .gives_way = true}, log_),
      llm_({.threads_of_caller = std::max(workers, kMinLlmCalls), .limits = limits}, log_) {}

bool Workers::route(RouteJob job) {
  const std::string caller = job.caller.name;
  const bool bypasses_limits = job.bypasses_limits;
  auto task = std::make_unique<RouteTask>(std::move(job), threads_of_pass_, metrics_, log_);
  FairQueue& queue = task->calls_llm() ? llm_ : queue_for(task->length());
  return queue.push(caller, std::move(task), bypasses_limits);
}

void Workers::compute(Caller caller, Length length, std::function<bool()> slice) {
  queue_for(length).push(caller.name, task_of(std::move(slice), std::move(caller.stop)), true);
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

BlockingPool::BlockingPool(Log log, std::size_t most_waiting)
    : queue_({.threads_of_caller = kThreads, .limits = {.texts = most_waiting}, .gives_way = true},
             std::move(log)) {}

bool BlockingPool::push(std::function<void()> work, const std::string& caller) {
  auto once = [work = std::move(work)] {
    work();
    return false;
  };
  return queue_.push(caller, task_of(std::move(once), {}, {.texts = 1}));
}

}  // namespace turnout::serving
