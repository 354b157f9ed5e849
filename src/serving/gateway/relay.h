#pragma once

#include <atomic>

#include "serving/gateway/failover.h"
#include "serving/gateway/reply_reader.h"
#include "serving/server/workers.h"

namespace turnout::serving::gateway {

// A request on its way to an upstream.
struct UpstreamRequest {
  std::string method;
  std::string path;  // after the base URL
  std::map<std::string, std::string> headers;
  std::vector<Target> targets;
  std::string query{};
  std::function<std::string(const Target&)> body{};  // unset: there is none
  std::string route{};                               // for the metrics
  std::stop_token stop{};
  // If set, the reply is wanted whole, and each wait for it is this short.
  std::optional<std::chrono::milliseconds> timeout{};
  // Called once, with the stop that answered or else the last that was tried. Past the first its reason is
  // "failover".
  std::function<void(const Target&, http::Response)> answer{};
  // Called before the bytes that end the id are passed on. It is kept to the end of the reply.
  std::function<void(const Target&, const ReplyReader::Id&)> on_id{};
  // The request's, which also has to hold a reply that is read whole.
  std::shared_ptr<http::Reservation> memory = std::make_shared<http::Reservation>();
};

// Takes requests to upstreams and their replies back, failing over until a byte of a reply has come.
// Thread-safe, and never blocks.
class Relay {
 public:
  Relay(const Settings& settings, Log log);

  void send(UpstreamRequest outgoing);
  void stop() { client_.stop(); }
  std::string metrics() const;

 private:
  class Attempts;
  class Reply;
  using Clock = std::chrono::steady_clock;
  using enum Metric::Type;

  struct Health {
    std::atomic<Clock::time_point> rests_until{};
    std::atomic<Clock::time_point> next_complaint{};
  };

  void count_error(const std::string& route, const std::string& upstream, std::string_view cause,
                   const std::string& message);

  const Settings& settings_;
  Log log_;
  std::map<std::string, Health> health_;  // by upstream
  Metric requests_{"turnout_gateway_requests_total", kCounter, "Requests sent to upstreams, failovers too."};
  Metric errors_{"turnout_gateway_errors_total", kCounter, "Those of them that failed, by cause."};
  Metric tokens_{"turnout_gateway_tokens_total", kCounter, "Tokens, as upstreams report them."};
  Metric waits_{"turnout_gateway_first_byte_seconds",
                kHistogram,
                "From sending a request to the first byte of a good reply.",
                {0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}};
  StreamingClient client_;
};

}  // namespace turnout::serving::gateway
