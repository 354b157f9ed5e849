// Pools of threads that are shared fairly among callers.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

namespace turnout::serving::http {

using Log = std::function<void(const std::string& line)>;

// How much one caller may have waiting.
struct QueueLimits {
  std::size_t texts = 512;
  std::size_t bytes = 16 << 20;
};

// Work that is done a slice at a time, on one thread at a time.
class Task {
 public:
  // What is left of it, which counts against its caller's limits while it waits.
  struct Size {
    std::size_t texts = 0;
    std::size_t bytes = 0;
  };

  virtual ~Task() = default;

  virtual bool run_slice() = 0;  // true if there is more to do
  virtual bool is_abandoned() const = 0;
  virtual Size size() const = 0;
  // Takes over all the work of a waiting task of the same caller, if one slice can do both.
  virtual bool absorb(Task& /*other*/) { return false; }
};

// Round-robin over the callers, and over each caller's tasks, one slice at a time. There is one more thread
// than a caller may use, so whatever one caller sends, the next starts at once.
class FairQueue {
 public:
  struct Options {
    int threads_per_caller = 1;
    QueueLimits limits{};
    bool is_background = false;  // the kernel is asked to interrupt its threads for any other that wakes
  };

  FairQueue(const Options& options, Log log);
  ~FairQueue() { stop(); }

  // Returns false if the caller has too much waiting. A caller with nothing waiting may queue a task of any
  // size.
  bool push(const std::string& caller, std::unique_ptr<Task> task, bool bypasses_limits = false);
  std::size_t waiting_texts() const;
  std::uint64_t abandoned() const;  // how many tasks it has dropped because their client had gone
  // Finishes the slices that are running. What waits is never run, and more is refused.
  void stop();

 private:
  struct Queue {
    std::string caller;
    std::deque<std::unique_ptr<Task>> tasks{};
    Task::Size size{};  // the sum over `tasks`
    int running = 0;
  };
  using Place = std::list<Queue>::iterator;

  void work();
  Place next_in_turn();
  std::unique_ptr<Task> take(Queue& queue);
  static void add(Queue& queue, std::unique_ptr<Task> task);
  bool run_slice(Task& task) const;

  const Options options_;
  const Log log_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::list<Queue> queues_;  // of the callers that have work, in the order of their next turns
  std::map<std::string_view, Place> places_;
  std::uint64_t abandoned_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

// Calls `slice` in each of its turns, for as long as that returns true.
std::unique_ptr<Task> task_of(std::function<bool()> slice, std::stop_token stop = {}, Task::Size size = {});

// Runs work that waits on the store or on a router's lock. The work is done even if the client has gone.
class BlockingPool {
 public:
  static constexpr int kThreads = 4;  // for one caller
  static constexpr std::size_t kMaxWaiting = 128;

  explicit BlockingPool(Log log, std::size_t max_waiting = kMaxWaiting);

  // Returns false if the caller has too much waiting.
  bool push(std::function<void()> work, const std::string& caller = "");
  void stop() { queue_.stop(); }

 private:
  FairQueue queue_;
};

}  // namespace turnout::serving::http
