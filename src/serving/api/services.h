// What the API's handlers work with. All of it is thread-safe, and outlives them.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "serving/http/message.h"
#include "serving/live/eraser.h"
#include "serving/store/decision_recorder.h"
#include "serving/store/spend_recorder.h"
#include "serving/tracing/tracer.h"

namespace turnout::serving {

// A longer X-Request-Id is cut.
inline constexpr std::size_t kRequestIdBytes = 128;

// The caller that a piece of work is queued for.
struct Caller {
  std::string name{};
  std::stop_token stop{};  // once it is requested, the work is dropped without another call
};

// Call it only from the request's handler.
inline Caller caller_of(const http::Request& request) {
  return {request.caller, request.watch_client()};
}

// Short work takes about a millisecond in all, or less.
enum class Length { kShort, kLong };

struct RouteJob {
  std::string router;  // its name, for the metrics
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<Request> requests;
  RouteOptions options;
  // Called on a routing thread, with the decisions or else with what routing threw.
  std::function<void(std::vector<Request> requests, std::vector<Decision>, std::exception_ptr)> done;
  bool bypasses_limits = false;  // its sender limits how many there are, so a full queue takes it too
  Caller caller{};
  // The own routes of all its requests, kept once however many those are.
  std::optional<std::vector<RequestRoute>> routes{};
};

class Services {
 public:
  virtual ~Services() = default;

  // In the order of the configuration; the first is the default.
  virtual const std::vector<std::unique_ptr<LiveRouter>>& routers() = 0;
  virtual Store& store() = 0;
  virtual DecisionRecorder& decision_log() = 0;
  virtual SpendRecorder& spend_log() = 0;
  virtual Eraser& eraser() = 0;
  virtual const tracing::Tracer& tracer() const = 0;
  virtual const Retention& retention() const = 0;
  virtual std::size_t max_texts() const = 0;          // in one request
  virtual std::size_t max_waiting_texts() const = 0;  // of one caller
  virtual int workers() const = 0;

  // These queue the work and return at once. They drop it and return false if the caller has too much
  // waiting.
  virtual bool route(RouteJob job) = 0;
  virtual bool run_blocking(std::function<void()> work, const std::string& caller = "") = 0;
  // The same in a queue of its own, so that a flood of feedback cannot hold up the answer to an incident.
  virtual bool run_urgent(std::function<void()> work, const std::string& caller) {
    return run_blocking(std::move(work), caller);
  }
  // Queues work that needs only a core. `slice` is called in each of its turns for as long as it returns
  // true, and should take some tens of milliseconds at most. It is never refused, so its sender limits how
  // much there is.
  virtual void compute(Caller caller, Length length, std::function<bool()> slice) = 0;

  virtual bool is_ready() const = 0;  // false while draining
  virtual std::string metrics() = 0;  // Prometheus's text
  virtual void count_change(const std::string& router, const std::string& kind) = 0;
};

enum class Access { kOpen, kRouting, kAdmin };

// One method on one path.
struct Endpoint {
  std::string method;
  std::string pattern;  // as in OpenAPI: "/v1/routes/{route}"
  Access access;
  // Called on an I/O thread, once the request is authorized.
  std::function<void(http::Request, const Author&, http::Respond)> handle;
  http::Conventions conventions{};
  std::optional<std::size_t> body_bytes{};  // replaces the server's limit
  // What is reserved for each byte of a body: the body itself, and what is parsed from it.
  std::size_t memory_per_byte = 4;
};

// The API with its probes, metrics and OpenAPI document.
std::vector<Endpoint> api_endpoints(Services& services);

}  // namespace turnout::serving
