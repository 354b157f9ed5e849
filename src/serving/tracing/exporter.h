#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "serving/tracing/otlp.h"
#include "serving/tracing/settings.h"

namespace turnout::serving::tracing {

// Posts spans to the collector in batches, from a thread of its own. Thread-safe.
class Exporter {
 public:
  Exporter(Settings settings, std::function<void(const std::string& line)> log);
  ~Exporter() { stop(); }

  // Never waits for the collector: the span is dropped if the queue is full, or after stop().
  void add(SpanRecord span);
  // Sends what is queued, for up to Settings::flush. Afterwards nothing is logged.
  void stop();

  std::uint64_t exported() const { return exported_; }
  std::uint64_t dropped() const { return dropped_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Reply {
    std::string fault{};  // empty if the collector took the batch
    bool may_retry = false;
    std::chrono::seconds retry_after{0};
    std::uint64_t rejected = 0;
  };

  void run();
  std::vector<SpanRecord> next_batch();  // empty once there will be no more
  void send(const std::vector<SpanRecord>& batch);
  Reply post(const std::string& body);
  // Gives nothing once `deadline` has passed, or the time for stopping.
  std::optional<StreamPart> read(ResponseStream& stream, Clock::time_point deadline);
  bool pause(Clock::duration time);  // false if it is stopping
  void report(const std::string& fault);

  const Settings settings_;
  const std::function<void(const std::string&)> log_;
  const std::string origin_;
  std::atomic<std::uint64_t> exported_{0};
  std::atomic<std::uint64_t> dropped_{0};
  Clock::time_point next_log_line_{};

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<SpanRecord> queue_;
  bool has_overflowed_ = false;
  std::optional<Clock::time_point> stop_by_;

  StreamingClient client_;
  std::thread thread_;
};

}  // namespace turnout::serving::tracing
