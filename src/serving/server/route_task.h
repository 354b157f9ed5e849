#pragma once

#include "serving/api/services.h"
#include "serving/http/fair_queue.h"
#include "serving/server/metrics.h"
#include "serving/server/read_routes.h"

namespace turnout::serving {

// Routes a long job a few texts at a time, or several short ones in one pass. A long job first has its own
// routes read, a few at a time too.
class RouteTask final : public http::Task {
 public:
  // About enough to fill one of the engine's packs with the texts that run every layer. More would only make
  // the quick ones wait, and leave other workers idle.
  static constexpr std::size_t kBatchTexts = 32;

  // A slice is longer where `threads` share each pass. The last three outlive the task.
  RouteTask(RouteJob job, int threads, ReadRoutes& read, Metrics& metrics, const http::Log& log);

  bool calls_llm() const { return calls_llm_; }
  Length length() const;

  bool run_slice() override;
  bool is_abandoned() const override;
  Size size() const override { return left_; }
  bool absorb(http::Task& other) override;

 private:
  bool read_some_routes(const RouteJob& job);
  void route_together(std::span<RouteJob> jobs);
  void finish(RouteJob& job, std::vector<Decision> decisions, const std::exception_ptr& failure);

  ReadRoutes& read_;
  Metrics& metrics_;
  const http::Log& log_;
  const std::size_t slice_cost_;
  const bool calls_llm_;
  std::vector<RouteJob> jobs_;       // several only if they are all short
  std::vector<Decision> decisions_;  // of a long job, so far
  std::size_t cost_ = 0;             // of the first job
  std::size_t next_route_ = 0;       // the first of its own routes that may be unread
  Size left_;
};

}  // namespace turnout::serving
