// The threads that route and screen.
#pragma once

#include "serving/api/services.h"
#include "serving/http/fair_queue.h"
#include "serving/server/metrics.h"

namespace turnout::serving {

// Short work, long work and calls to an LLM each have a queue. The kernel runs the queues side by side, so a
// short request does not wait for the end of a long one's slice.
class Workers {
 public:
  // Each pass of a router is shared by `threads_per_pass` threads.
  Workers(int workers, int threads_per_pass, const http::QueueLimits& limits, Metrics& metrics,
          http::Log log);
  ~Workers() { stop(); }

  bool route(RouteJob job);  // false if its caller has too much waiting
  void compute(Caller caller, Length length, std::function<bool()> slice);
  std::size_t waiting_texts() const;
  std::uint64_t abandoned() const;
  void stop();

 private:
  http::FairQueue& queue_for(Length length) { return length == Length::kShort ? short_ : long_; }

  const int threads_per_pass_;
  Metrics& metrics_;
  const http::Log log_;
  http::FairQueue short_;
  http::FairQueue long_;
  http::FairQueue llm_;
};

}  // namespace turnout::serving
