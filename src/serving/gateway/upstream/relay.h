#pragma once

#include <atomic>

#include "serving/api/services.h"
#include "serving/gateway/protocols/reply_reader.h"
#include "serving/gateway/routing_context.h"
#include "serving/http/fair_queue.h"
#include "serving/http/metrics.h"

namespace turnout::serving::gateway {

// A request on its way to an upstream.
struct UpstreamRequest {
  std::string method;
  std::string path;  // after the base URL
  std::map<std::string, std::string> headers;
  std::vector<Target> targets;
  std::string query{};
  std::function<std::string(const Target&)> body{};  // unset if there is no body
  std::string route{};                               // for the metrics
  std::stop_token stop{};
  // If set, the reply is read whole, and each wait for it has this limit.
  std::optional<std::chrono::milliseconds> timeout{};
  // Called once, with the target that answered or else the last that was tried. Any but the first has the
  // reason "failover" or "too_long".
  std::function<void(const Target&, http::Response)> answer{};
  // Called for each id in the reply, before the bytes that end the id are passed on. It lives until the reply
  // ends.
  std::function<void(const Target&, const ReplyReader::Id&)> on_id{};
  // The client's reservation, which must also cover a reply that is read whole.
  std::shared_ptr<http::Reservation> memory = std::make_shared<http::Reservation>();
  const Protocol* protocol = &openai_chat();
  // Called once for a good reply, when it has ended or been broken off. It must not throw.
  std::function<void(const Destination&, const Usage&)> on_usage{};
  std::size_t encoded_bytes = 0;  // those of the body that an estimate of its tokens leaves out
  tracing::Context trace{};       // the parent of each attempt's span
  bool is_inference = false;      // for those spans, as is the next
  std::string conversation{};     // the id that the client gave it
};

// Takes requests to upstreams and their replies back, failing over until a byte of a reply has come.
// Thread-safe, and never blocks.
class Relay {
 public:
  Relay(const Settings& settings, const tracing::Tracer& tracer, prometheus::Registry& registry,
        http::Log log);

  void send(UpstreamRequest outgoing);
  void stop() { client_.stop(); }

 private:
  class Attempts;
  class Reply;
  using Clock = std::chrono::steady_clock;

  struct Health {
    std::atomic<Clock::time_point> cools_down_until{};
    std::atomic<Clock::time_point> next_log_line{};
  };

  void count_error(const std::string& route, const std::string& upstream, std::string_view cause,
                   const std::string& message);

  const Settings& settings_;
  const tracing::Tracer& tracer_;
  http::Log log_;
  std::map<std::string, Health> health_;  // by upstream
  http::Counter requests_;
  http::Counter errors_;
  http::Counter tokens_;
  http::Histogram first_byte_;
  StreamingClient client_;
};

}  // namespace turnout::serving::gateway
