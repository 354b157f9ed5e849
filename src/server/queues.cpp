#include "server/queues.h"

#include <algorithm>
#include <iterator>
#include <system_error>

#include "base/fail.h"

namespace turnout::server {
namespace {

std::size_t bytes_of(const RouteJob& job) {
  std::size_t bytes = 0;
  for (const Request& request : job.requests) {
    for (const Message& message : request.messages)
      bytes += sizeof message + message.role.size() + message.content.size();
  }
  return bytes;
}

// Names every member, so that a new option does not compile until it is compared too.
bool is_same(const RouteOptions& a, const RouteOptions& b) {
  const auto& [top_k, explain, early_exit, allow, deny, judge, multi, current_route, harness_tags] = a;
  return top_k == b.top_k && explain == b.explain && early_exit == b.early_exit && allow == b.allow &&
         deny == b.deny && judge == b.judge && multi == b.multi && current_route == b.current_route &&
         harness_tags == b.harness_tags;
}

// Calls to an LLM gain nothing from a batch, and would be paid for twice if another job's failed.
bool can_share_pass(const RouteJob& a, const RouteJob& b) {
  return a.snapshot == b.snapshot && is_same(a.options, b.options) && a.options.judge.url.empty() &&
         a.snapshot->router.info().method != kLlmMethod;
}

// One failure must not end a worker, and with it the process.
void log_failure(const Log& log, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    log(fmt::format("a request failed: {}", error.what()));
  }
}

}  // namespace

RouteQueue::RouteQueue(int workers, const QueueLimits& limits, Metrics& metrics, Log log)
    : limits_(limits), metrics_(metrics), log_(std::move(log)) {
  const auto work = [this] {
    for (auto jobs = take_batch(); !jobs.empty(); jobs = take_batch()) {
      log_failure(log_, [&] { run(jobs); });
      jobs.clear();  // or it would hold an old snapshot while it waits
    }
  };
  workers_.reserve(workers);
  try {
    for (int i = 0; i < workers; ++i) workers_.emplace_back(work);
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} workers: {}; ask for fewer", workers, error.what());
  }
}

bool RouteQueue::push(RouteJob job) {
  const std::size_t bytes = bytes_of(job);
  {
    const std::lock_guard lock(mutex_);
    const bool fits = texts_ + job.requests.size() <= limits_.texts && bytes_ + bytes <= limits_.bytes;
    if (stopping_ || (!fits && !jobs_.empty() && !job.has_place)) return false;
    jobs_.push_back(std::move(job));
    texts_ += jobs_.back().requests.size();
    bytes_ += bytes;
  }
  wake_.notify_one();
  return true;
}

std::size_t RouteQueue::waiting_texts() const {
  const std::lock_guard lock(mutex_);
  return texts_;
}

void RouteQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
  workers_.clear();
}

std::vector<RouteJob> RouteQueue::take_batch() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
  std::vector<RouteJob> batch;
  std::size_t texts = 0;
  for (auto job = jobs_.begin(); !stopping_ && job != jobs_.end() && texts < kBatchTexts;) {
    if (!batch.empty() && (texts + job->requests.size() > kBatchTexts || !can_share_pass(batch[0], *job))) {
      ++job;
      continue;
    }
    texts += job->requests.size();
    bytes_ -= bytes_of(*job);
    batch.push_back(std::move(*job));
    job = jobs_.erase(job);
  }
  texts_ -= texts;
  return batch;
}

void RouteQueue::run(std::span<RouteJob> jobs) {
  std::vector<Request> requests;
  for (RouteJob& job : jobs) std::ranges::move(job.requests, std::back_inserter(requests));
  metrics_.batches.add({}, static_cast<double>(requests.size()));
  std::vector<Decision> decisions;
  std::exception_ptr failure;
  try {
    decisions = jobs[0].snapshot->router.route_batch(requests, jobs[0].options);
  } catch (...) {
    failure = std::current_exception();
  }
  std::size_t next = 0;
  for (RouteJob& job : jobs) {
    std::vector<Decision> own;
    for (Request& request : job.requests) {
      request = std::move(requests[next]);
      if (!failure) own.push_back(std::move(decisions[next]));
      ++next;
    }
    if (failure && jobs.size() > 1) {
      run({&job, 1});  // the fault may be another job's
    } else {
      finish(job, std::move(own), failure);
    }
  }
}

void RouteQueue::finish(RouteJob& job, std::vector<Decision> decisions, const std::exception_ptr& failure) {
  for (const Decision& decision : decisions) {
    metrics_.decisions.add({{"router", job.router},
                            {"route", decision.route.value_or("")},
                            {"verdict", to_string(decision.verdict)}});
  }
  log_failure(log_, [&] { job.done(std::move(job.requests), std::move(decisions), failure); });
}

BlockingPool::BlockingPool(Log log, std::size_t most_waiting)
    : log_(std::move(log)), most_waiting_(most_waiting) {
  const auto work = [this] {
    while (const std::function<void()> next = take()) log_failure(log_, next);
  };
  workers_.reserve(kThreads);
  try {
    for (int i = 0; i < kThreads; ++i) workers_.emplace_back(work);
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start the server's threads: {}", error.what());
  }
}

bool BlockingPool::push(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    if (stopping_ || waiting_.size() >= most_waiting_) return false;
    waiting_.push_back(std::move(work));
  }
  wake_.notify_one();
  return true;
}

void BlockingPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
  workers_.clear();
}

std::function<void()> BlockingPool::take() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
  if (stopping_) return nullptr;
  std::function<void()> work = std::move(waiting_.front());
  waiting_.pop_front();
  return work;
}

}  // namespace turnout::server
