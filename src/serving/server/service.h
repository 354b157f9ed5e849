// The whole of `turnout serve`, put together.
#pragma once

#include <atomic>
#include <optional>

#include "serving/server/dispatcher.h"
#include "serving/server/read_routes.h"

namespace turnout::serving {

namespace gateway {
struct Gateway;
}

class Service final : public Services {
 public:
  // Opens the store and loads the routers. `config` has been completed(). `log` is called on any thread, with
  // one printable line; progress is reported only from this call.
  Service(Config config, const Runtime& runtime, const http::Log& log);
  ~Service() override;

  // Starts to answer at these endpoints and at the gateway's. Returns the port.
  int listen(std::vector<Endpoint> endpoints);
  // Null if it is no gateway.
  gateway::Gateway* as_gateway() { return gateway_.get(); }
  // Reloads every router's file, in the background.
  void reload();
  // Stops taking requests and waits for those in flight. Returns false if the time ran out first.
  bool drain();

  const std::vector<std::unique_ptr<LiveRouter>>& routers() override { return routers_; }
  Store& store() override { return *store_; }
  DecisionRecorder& decision_log() override { return decision_log_; }
  SpendRecorder& spend_log() override { return spend_log_; }
  Eraser& eraser() override { return *eraser_; }
  const tracing::Tracer& tracer() const override { return tracer_; }
  const Retention& retention() const override { return config_.retention; }
  std::size_t max_texts() const override { return config_.max_texts; }
  std::size_t max_waiting_texts() const override { return config_.queue.texts; }
  int workers() const override { return workers_; }
  bool route(RouteJob job) override;
  bool run_blocking(std::function<void()> work, const std::string& caller) override;
  bool run_urgent(std::function<void()> work, const std::string& caller) override {
    return urgent_.push(std::move(work), caller);
  }
  void compute(Caller caller, Length length, std::function<bool()> slice) override;
  bool is_ready() const override { return is_ready_; }
  std::string metrics() override;
  void count_change(const std::string& router, const std::string& kind) override;

 private:
  http::FairQueue& queue_for(Length length) { return length == Length::kShort ? short_ : long_; }

  const Config config_;
  const int workers_;
  const int threads_per_pass_;
  const http::Log log_;
  tracing::Tracer tracer_{config_.tracing, log_};  // it outlives all that holds spans, and so sends those too
  Metrics metrics_;
  ReadRoutes read_routes_;
  std::atomic<bool> is_ready_{true};
  std::atomic<std::size_t> connections_{0};
  const std::shared_ptr<http::Budget> memory_ = std::make_shared<http::Budget>(config_.memory_bytes);
  std::unique_ptr<Store> store_;
  DecisionRecorder decision_log_;
  SpendRecorder spend_log_{*store_};
  std::vector<std::unique_ptr<LiveRouter>> routers_;
  std::unique_ptr<Eraser> eraser_;
  std::optional<Dispatcher> dispatcher_;
  std::unique_ptr<gateway::Gateway> gateway_;  // it must outlive the queues, which may hold its requests
  // The kernel runs the queues side by side, so a short request does not wait for the end of a long one's
  // slice.
  http::FairQueue short_;
  http::FairQueue long_;
  http::FairQueue llm_;
  http::BlockingPool blocking_{log_};
  http::BlockingPool urgent_{log_};
  std::optional<http::Server> http_;
};

}  // namespace turnout::serving
