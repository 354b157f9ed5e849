#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace turnout::inline base {

// Persistent workers for loops as short as a few microseconds. After a loop they spin briefly, then sleep.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  // `threads` counts the caller; 0 means usable_cpus().
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  std::size_t threads() const { return workers_.size() + 1; }

  // Calls task(i) for each i below `count`, and rethrows the first exception once all have ended.
  // While the pool serves another loop (another caller's, or an enclosing one) the caller runs its own alone.
  template <typename Task>
  void for_each(std::size_t count, const Task& task) {
    run({[](const void* erased, std::size_t i) { (*static_cast<const Task*>(erased))(i); }, &task, count});
  }

  // Calls task(begin, end) on consecutive ranges of at most `step` that cover 0 to `count`.
  template <typename Task>
  void for_ranges(std::size_t count, std::size_t step, const Task& task) {
    for_each((count + step - 1) / step, [&](std::size_t i) {
      const std::size_t begin = i * step;
      task(begin, count - begin < step ? count : begin + step);
    });
  }

 private:
  struct Loop {
    void (*call)(const void* task, std::size_t i) = nullptr;
    const void* task = nullptr;
    std::size_t count = 0;
  };

  void run(const Loop& loop);
  void run_unclaimed_tasks();
  void work();
  bool spin_for_work() const;
  void stop();

  // Written only while no task is unclaimed or running, and read only after claiming one.
  alignas(64) Loop loop_;
  std::atomic<std::size_t> unclaimed_{0};
  alignas(64) std::atomic<std::size_t> unfinished_{0};
  alignas(64) std::atomic<bool> busy_{false};
  std::atomic<int> sleepers_{0};

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

}  // namespace turnout::inline base
