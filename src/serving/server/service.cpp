#include "serving/server/service.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/resource_limits.h"
#include "base/utf8.h"
#include "serving/api/replies.h"
#include "serving/gateway/gateway.h"
#include "serving/gateway/routers.h"
#include "serving/live/open_routers.h"
#include "serving/server/auth.h"
#include "serving/server/route_task.h"
#include "turnout/activations.h"
#include "turnout/evaluation.h"

namespace turnout::serving {
namespace {

// Threads that call an LLM only wait, so their number need not follow the cores.
constexpr int kMinLlmCalls = 8;

int threads_of(const Runtime& runtime) {
  return runtime.threads > 0 ? runtime.threads : usable_cpus();
}

// Progress is reported only from the thread that starts the server.
Runtime runtime_of_routers(int threads, const Runtime& runtime) {
  Runtime own{.threads = threads};
  if (!runtime.progress) return own;
  own.progress = [show = runtime.progress, starter = std::this_thread::get_id()](const Progress& progress) {
    if (std::this_thread::get_id() == starter) show(progress);
  };
  return own;
}

void add_attempt(http::Gauge& gauge, const std::string& router, const Attempt& attempt) {
  if (attempt.outcome == Attempt::Outcome::kNone) return;
  gauge.add({{"router", router}, {"outcome", api::name_of(attempt.outcome)}},
            static_cast<double>(attempt.time) / 1000);
}

// Only the present fit's, so that an alert never rests on a router that is gone.
void add_live_errors(prometheus::Registry& registry, std::span<const std::unique_ptr<LiveRouter>> routers) {
  http::Gauge errors(registry, "turnout_live_error",
                     "Wrong among routed on the uniform sample, with its 95% interval.");
  http::Gauge labels(registry, "turnout_live_error_labels", "The labels that the live error rests on.");
  http::Gauge times(registry, "turnout_live_error_timestamp_seconds", "The newest request among those.");
  for (const auto& router : routers) {
    const std::string& name = router->options().name;
    const Measurement measured = router->live_error().current;
    labels.add({{"router", name}}, static_cast<double>(measured.labels()));
    const std::optional<Rate> wrong = routing_scores(measured.counts).wrong_among_routed;
    if (!wrong) continue;
    errors.add({{"router", name}, {"value", "share"}}, wrong->share);
    errors.add({{"router", name}, {"value", "low"}}, wrong->low);
    errors.add({{"router", name}, {"value", "high"}}, wrong->high);
    times.add({{"router", name}}, static_cast<double>(measured.newest) / 1000);
  }
}

}  // namespace

// By default each thread runs passes of its own. Threads that share a pass spin between its steps and wait
// for whichever the I/O thread has displaced, which shortens a lone request but serves fewer under load.
Service::Service(Config config, const Runtime& runtime, const http::Log& log)
    : config_(std::move(config)),
      workers_(config_.workers > 0 ? config_.workers : threads_of(runtime)),
      threads_per_pass_(std::max(1, threads_of(runtime) / workers_)),
      log_([log](const std::string& line) { log(printable(line)); }),
      store_(open_store(config_.store, log_)),
      decision_log_(*store_, config_.retention),
      short_({.threads_per_caller = workers_, .limits = config_.queue}, log_),
      long_({.threads_per_caller = workers_, .limits = config_.queue, .is_background = true}, log_),
      llm_({.threads_per_caller = std::max(workers_, kMinLlmCalls), .limits = config_.queue}, log_) {
  routers_ = open_routers(gateway::with_restrictions(config_.gateway, config_.routers), config_.overrides,
                          *store_, runtime_of_routers(threads_per_pass_, runtime), log_);
  eraser_ = std::make_unique<Eraser>(*store_, routers_, log_);
  for (const auto& router : routers_) {
    if (const auto warning = backbone_warning(router->snapshot()->router))
      log_(fmt::format("router {}: {}", router->options().name, *warning));
  }
  if (config_.gateway.is_on())
    gateway_ =
        std::make_unique<gateway::Gateway>(config_.gateway, config_.keys, *this, metrics_.registry, log_);
  // The series start at zero, so that a scraper sees the first increase.
  metrics_.overload.add({{"queue", "routing"}}, 0);
  metrics_.overload.add({{"queue", "blocking"}}, 0);
}

// Work in one pool may push to another, so all are stopped before any is destroyed.
Service::~Service() {
  if (gateway_) gateway_->stop();
  urgent_.stop();
  blocking_.stop();
  for (http::FairQueue* queue : {&long_, &short_, &llm_}) queue->stop();
}

int Service::listen(std::vector<Endpoint> endpoints) {
  std::ranges::move(gateway::endpoints_of(gateway_.get()), std::back_inserter(endpoints));
  dispatcher_.emplace(std::move(endpoints), config_, metrics_, log_);
  const auto count_refusal = [this](int status) {
    metrics_.requests.add({{"endpoint", Dispatcher::kNoEndpoint}, {"status", std::to_string(status)}});
  };
  const auto count_connections = [this](std::size_t open) { connections_ = open; };
  http::Limits limits = config_.http;
  if (gateway_) limits.connections += config_.gateway.max_requests;
  http_.emplace(
      http::ServerOptions{config_.host, config_.port, limits, security_headers(), count_refusal,
                          count_connections, log_,
                          [this](const http::Request& head) { return dispatcher_->admit(head); }, memory_},
      [this](http::Request request, http::Respond respond) {
        dispatcher_->handle(std::move(request), std::move(respond));
      });
  return http_->port();
}

void Service::reload() {
  for (const auto& router : routers_) {
    if (!run_blocking([&live = *router] { live.reload(); }, ""))
      log_(fmt::format("{}: too busy to reload; try again", router->options().name));
  }
}

bool Service::drain() {
  is_ready_ = false;
  std::this_thread::sleep_for(config_.notice);
  return http_->drain(config_.drain);
}

bool Service::route(RouteJob job) {
  const std::string caller = job.caller.name;
  const bool bypasses_limits = job.bypasses_limits;
  auto task = std::make_unique<RouteTask>(std::move(job), threads_per_pass_, read_routes_, metrics_, log_);
  http::FairQueue& queue = task->calls_llm() ? llm_ : queue_for(task->length());
  if (queue.push(caller, std::move(task), bypasses_limits)) return true;
  metrics_.overload.add({{"queue", "routing"}});
  return false;
}

bool Service::run_blocking(std::function<void()> work, const std::string& caller) {
  if (blocking_.push(std::move(work), caller)) return true;
  metrics_.overload.add({{"queue", "blocking"}});
  return false;
}

void Service::compute(Caller caller, Length length, std::function<bool()> slice) {
  queue_for(length).push(caller.name, http::task_of(std::move(slice), std::move(caller.stop)), true);
}

void Service::count_change(const std::string& router, const std::string& kind) {
  metrics_.changes.add({{"router", router}, {"kind", kind}});
}

std::string Service::metrics() {
  prometheus::Registry now;
  const auto gauge = [&](const char* name, const char* help, auto value) {
    http::Gauge(now, name, help).add({}, static_cast<double>(value));
  };
  const auto counter = [&](const char* name, const char* help, auto value) {
    http::Counter(now, name, help).add({}, static_cast<double>(value));
  };
  gauge("turnout_queue_texts", "Texts that wait to be routed.",
        short_.waiting_texts() + long_.waiting_texts() + llm_.waiting_texts());
  gauge("turnout_connections", "Open connections.", connections_.load());
  gauge("turnout_request_memory_bytes", "What requests hold of limits.memory_bytes.", memory_->used());
  gauge("turnout_store_up", "0 while the store cannot be reached, or its disk is full.",
        store_->is_reachable() && store_->is_writable());
  if (gateway_)
    gauge("turnout_gateway_in_flight", "Requests being decided or relayed.", gateway_->in_flight.used());
  counter("turnout_abandoned_total", "Work dropped because its client had gone.",
          short_.abandoned() + long_.abandoned() + llm_.abandoned());
  counter("turnout_log_dropped_total", "Decisions that could not be logged.", decision_log_.dropped());
  if (tracer_.is_on()) {
    counter("turnout_spans_exported_total", "Spans that the collector took.", tracer_.exported());
    counter("turnout_spans_dropped_total", "Spans that it refused, or that found the queue full.",
            tracer_.dropped());
  }
  http::Gauge behind(now, "turnout_behind", "1 while a replica cannot apply what the store has.");
  http::Gauge frozen(now, "turnout_frozen", "1 while a router learns nothing.");
  http::Gauge reloads(now, "turnout_last_reload_timestamp_seconds", "The last reload, and its outcome.");
  http::Gauge refits(now, "turnout_last_refit_timestamp_seconds", "The last refit, and its outcome.");
  for (const auto& router : routers_) {
    const std::string& name = router->options().name;
    frozen.add({{"router", name}}, router->snapshot()->frozen ? 1 : 0);
    behind.add({{"router", name}}, router->is_stuck() ? 1 : 0);
    add_attempt(reloads, name, router->last_reload());
    add_attempt(refits, name, router->last_refit());
  }
  add_live_errors(now, routers_);
  return http::to_text(metrics_.registry) + http::to_text(now);
}

}  // namespace turnout::serving
