// Bounded work, off the I/O thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "server/config.h"
#include "server/metrics.h"
#include "server/services.h"

namespace turnout::server {

using Log = LiveRouter::Log;

// A worker that comes free takes the oldest job, and with it the waiting ones that can share its pass. It
// never waits for more.
class RouteQueue {
 public:
  // About enough to fill one of the engine's packs with the texts that run every layer. More would only make
  // the quick ones wait, and leave other workers idle.
  static constexpr std::size_t kBatchTexts = 32;

  RouteQueue(int workers, const QueueLimits& limits, Metrics& metrics, Log log);
  ~RouteQueue() { stop(); }

  // False if it is full. An empty queue takes a job of any size.
  bool push(RouteJob job);
  std::size_t waiting_texts() const;
  // Finishes what is running. What waits is never run, and more is refused.
  void stop();

 private:
  std::vector<RouteJob> take_batch();
  void run(std::span<RouteJob> jobs);
  void finish(RouteJob& job, std::vector<Decision> decisions, const std::exception_ptr& failure);

  QueueLimits limits_;
  Metrics& metrics_;
  Log log_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<RouteJob> jobs_;
  std::size_t texts_ = 0;
  std::size_t bytes_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

// For what waits on the store or on a router's lock.
class BlockingPool {
 public:
  static constexpr int kThreads = 4;
  static constexpr std::size_t kMostWaiting = 128;

  explicit BlockingPool(Log log, std::size_t most_waiting = kMostWaiting);
  ~BlockingPool() { stop(); }

  bool push(std::function<void()> work);  // false if it is full
  void stop();                            // as RouteQueue's

 private:
  std::function<void()> take();

  Log log_;
  std::size_t most_waiting_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> waiting_;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace turnout::server
