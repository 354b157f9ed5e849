// Bounded work, off the I/O thread.
#pragma once

#include "serving/http/fair_queue.h"
#include "serving/http/metrics.h"

namespace turnout::serving {

// Short work, long work and calls to an LLM each have a queue. The kernel runs the queues side by side, so a
// short request does not wait for the end of a long one's slice.
class Workers {
 public:
  // `threads_of_pass` share each pass of a router.
  Workers(int workers, int threads_of_pass, const QueueLimits& limits, Metrics& metrics, Log log);
  ~Workers() { stop(); }

  bool route(RouteJob job);  // false if its caller has too much waiting
  void compute(Caller caller, Length length, std::function<bool()> slice);
  std::size_t waiting_texts() const;
  std::uint64_t abandoned() const;
  void stop();  // as a FairQueue's

 private:
  FairQueue& queue_for(Length length) { return length == Length::kShort ? short_ : long_; }

  const int threads_of_pass_;
  Metrics& metrics_;
  const Log log_;
  FairQueue short_;
  FairQueue long_;
  FairQueue llm_;
};

// For what waits on the store or on a router's lock. Its work is done even if the client has gone.
class BlockingPool {
 public:
  static constexpr int kThreads = 4;  // for one caller
  static constexpr std::size_t kMaxWaiting = 128;

  explicit BlockingPool(Log log, std::size_t most_waiting = kMaxWaiting);

  bool push(std::function<void()> work,
            const std::string& caller = "");  // false if that has too much waiting
  void stop() { queue_.stop(); }

 private:
  FairQueue queue_;
};

}  // namespace turnout::serving
