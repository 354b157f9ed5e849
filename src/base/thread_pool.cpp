#include "base/thread_pool.h"

#include <chrono>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/resource_limits.h"

namespace turnout::inline base {
namespace {

// Longer than the serial gaps inside a pass and between back-to-back requests. Waking costs about as much.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr int kPausesPerCheck = 64;

void pause_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail<UsageError>("the number of threads must be from 1 to {}, or 0 for all, not {}", kMaxThreads,
                     threads);
  }
  if (threads == 0) threads = usable_cpus();
  try {
    for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}; ask for fewer", threads, error.what());
  }
}

ThreadPool::~ThreadPool() {
  stop();
}

void ThreadPool::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(const Loop& loop) {
  if (loop.count < 2 || workers_.empty() || busy_.load(std::memory_order_relaxed) || busy_.exchange(true)) {
    for (std::size_t i = 0; i < loop.count; ++i) loop.call(loop.task, i);
    return;
  }
  loop_ = loop;
  unfinished_.store(loop.count, std::memory_order_relaxed);
  unclaimed_.store(loop.count);
  if (sleepers_.load() > 0) {
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
  }
  // The caller waits for tasks, never for workers, so a worker that is asleep or descheduled delays nothing.
  run_unclaimed_tasks();
  for (std::size_t spins = 1; unfinished_.load(std::memory_order_acquire) != 0; ++spins) {
    pause_processor();
    if (spins % kPausesPerCheck == 0) std::this_thread::yield();
  }
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  busy_.store(false, std::memory_order_release);
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::run_unclaimed_tasks() {
  std::size_t left = unclaimed_.load(std::memory_order_relaxed);
  while (left > 0) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) continue;
    try {
      loop_.call(loop_.task, loop_.count - left);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    unfinished_.fetch_sub(1, std::memory_order_release);
    left = unclaimed_.load(std::memory_order_relaxed);
  }
}

bool ThreadPool::spin_for_work() const {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    for (int i = 0; i < kPausesPerCheck; ++i) {
      if (unclaimed_.load(std::memory_order_relaxed) > 0) return true;
      pause_processor();
    }
  }
  return false;
}

void ThreadPool::work() {
  while (true) {
    while (spin_for_work()) run_unclaimed_tasks();
    std::unique_lock lock(mutex_);
    ++sleepers_;
    // Any wake-up leads back to spinning: the loop that caused it may be over, but the next is near.
    if (!stopping_ && unclaimed_.load() == 0) wake_.wait(lock);
    --sleepers_;
    if (stopping_) return;
  }
}

}  // namespace turnout::inline base
