#include "serving/gateway/upstream/relay.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"
#include "serving/gateway/upstream/attempt_span.h"
#include "serving/gateway/upstream/error_causes.h"
#include "serving/gateway/upstream/headers.h"
#include "serving/gateway/upstream/key_mask.h"

namespace turnout::serving::gateway {
namespace {

using Cause = StreamFailure::Cause;

constexpr std::size_t kMaxWholeBytes = 8 << 20;
// No model that refuses a prompt in mid-stream has less room, so a shorter one's first events are not held.
constexpr std::size_t kMinRefusedBytes = 256 << 10;
// How long an upstream that could not be reached is tried last, so that not every request waits for it.
constexpr std::chrono::seconds kCooldown{5};
constexpr std::chrono::seconds kLogInterval{10};
constexpr int kClientLeft = 499;

// Whether another upstream might do better with the same request.
bool is_upstreams_fault(int status, const Upstream& upstream) {
  return status == 408 || status == 429 || status >= 500 || (status == 401 && !upstream.takes_callers_key);
}

// Upstreams' errors may quote the key that was sent, whole or by its ends.
void hide_key(const Upstream& upstream, const Protocol& protocol, http::Response& response) {
  if (upstream.key.empty()) return;
  if (response.status == 401) {
    response = protocol.conventions.error(
        401, "upstream_refused",
        fmt::format("the upstream '{}' refused the gateway's key", printable(upstream.name)), "");
  }
  response.body = KeyMask(upstream.key).pass(std::move(response.body), true);
}

HeaderLines times_to_retry(const HeaderLines& lines, const Upstream& upstream) {
  http::Response passed;
  add_upstreams_headers(lines, upstream, passed);
  std::erase_if(passed.headers, [](const auto& header) { return !header.first.starts_with("retry-after"); });
  return std::move(passed.headers);
}

// The client has undone the compression that was declared. Any other would get a key past the mask.
bool is_compressed(std::string_view body) {
  return body.starts_with("\x1f\x8b") || body.starts_with("\x28\xb5\x2f\xfd");  // gzip, zstd
}

}  // namespace

// A reply that is being passed on.
class Relay::Reply : public std::enable_shared_from_this<Reply> {
 public:
  Reply(Relay& relay, UpstreamRequest& outgoing, Target target, std::unique_ptr<ResponseStream> stream,
        tracing::Span span, bool is_event_stream, std::size_t body_bytes)
      : relay_(relay),
        route_(outgoing.route),
        target_(std::move(target)),
        on_id_(std::move(outgoing.on_id)),
        on_usage_(std::move(outgoing.on_usage)),
        request_bytes_(body_bytes - std::min(outgoing.encoded_bytes, body_bytes)),
        stream_(std::move(stream)),
        span_(std::move(span)),
        is_inference_(outgoing.is_inference),
        reader_(*outgoing.protocol, is_event_stream),
        mask_(key_in_answers(*relay.settings_.find(target_.to.upstream))) {}
  // The upstream charges for a reply even if the client leaves.
  ~Reply() { report_usage(); }
  Reply(const Reply&) = delete;
  Reply& operator=(const Reply&) = delete;

  std::string pass(std::string bytes, bool is_last) {
    for (const ReplyReader::Id& id : reader_.read(bytes)) {
      if (on_id_) on_id_(target_, id);
      if (is_inference_ && id.kind == ReplyReader::Id::Kind::kReply) span_.set("gen_ai.response.id", id.text);
    }
    if (!is_inference_) return mask_.pass(std::move(bytes), is_last);
    count_tokens("input", reader_.usage().input, counted_.input);
    count_tokens("output", reader_.usage().output, counted_.output);
    count_tokens("cached", reader_.usage().cached, counted_.cached);
    if (is_last) report_usage();
    return mask_.pass(std::move(bytes), is_last);
  }

  void read(http::Deliver deliver) {
    stream_->read([self = shared_from_this(), deliver = std::move(deliver)](StreamPart part) {
      if (part.failure) {
        self->span_.fail(name_of(part.failure->cause));
        self->relay_.count_error(self->route_, self->target_.to.upstream, name_of(part.failure->cause),
                                 part.failure->message + ", in the middle of a reply");
      }
      std::string bytes = self->pass(std::move(part.bytes), part.is_last);
      const bool has_ended = part.is_last || part.failure;
      bytes.empty() && !has_ended ? self->read(deliver) : deliver(std::move(bytes), part.failure.has_value());
    });
  }

 private:
  void report_usage() {
    if (is_inference_) describe_usage(reader_.usage(), span_);
    span_.end();
    if (on_usage_) std::exchange(on_usage_, nullptr)(target_.to, reader_.usage_or_estimate(request_bytes_));
  }

  void count_tokens(const char* kind, std::int64_t total, std::int64_t& counted) {
    if (total <= counted) return;
    relay_.tokens_.add({{"route", route_}, {"upstream", target_.to.upstream}, {"kind", kind}},
                       static_cast<double>(total - std::exchange(counted, total)));
  }

  Relay& relay_;
  const std::string route_;
  const Target target_;
  const decltype(UpstreamRequest::on_id) on_id_;
  decltype(UpstreamRequest::on_usage) on_usage_;
  const std::size_t request_bytes_;
  const std::unique_ptr<ResponseStream> stream_;
  tracing::Span span_;
  const bool is_inference_;
  ReplyReader reader_;
  KeyMask mask_;
  Usage counted_;
};

// Tries one target after another. The client gets no header until there is a byte of the body to go with it,
// so an upstream that says "200" and then dies can still be replaced.
class Relay::Attempts : public std::enable_shared_from_this<Attempts> {
 public:
  Attempts(Relay& relay, UpstreamRequest outgoing) : relay_(relay), outgoing_(std::move(outgoing)) {}

  void try_target() {
    upstream_ = relay_.settings_.find(target().to.upstream);
    StreamRequest request{
        .method = outgoing_.method,
        .url = upstream_->url + outgoing_.path + query_for_upstream(outgoing_.query, *upstream_),
        .headers = headers_for_upstream(outgoing_.headers, *upstream_, outgoing_.protocol->conventions),
        .limits = upstream_->limits,
        .ca_file = upstream_->ca_file,
        .stop = outgoing_.stop};
    span_ = attempt_span(relay_.tracer_, outgoing_, target(), *upstream_);
    tracing::propagate(span_.context(), request.headers);
    if (outgoing_.body) request.body = outgoing_.body(target());
    sent_bytes_ = request.body ? request.body->size() : 0;
    if (outgoing_.timeout) request.limits.first_byte = request.limits.stall = *outgoing_.timeout;
    relay_.requests_.add({{"route", outgoing_.route}, {"upstream", upstream_->name}});
    started_ = Clock::now();
    body_.clear();
    stream_ = relay_.client_.send(std::move(request));
    read();
  }

 private:
  Target& target() { return outgoing_.targets[tried_]; }

  // The index of the next target, or one past the last.
  std::size_t next_after(Setback setback) const {
    const std::vector<Target>& targets = outgoing_.targets;
    std::size_t next = tried_ + 1;
    while (next < targets.size() && targets[next].only_after.value_or(setback) != setback) ++next;
    return next;
  }
  bool has_next(Setback setback = Setback::kFault) const {
    return next_after(setback) < outgoing_.targets.size();
  }

  bool is_event_stream() const {
    return std::ranges::any_of(stream_->headers(), [](const auto& line) {
      return line.first == "content-type" && ascii_lowercase(line.second).starts_with("text/event-stream");
    });
  }

  http::Response error(int status, const char* code, const std::string& message) const {
    return outgoing_.protocol->conventions.error(status, code, message, "");
  }

  void read() {
    stream_->read([self = shared_from_this()](const StreamPart& part) { self->take(part); });
  }

  void take(const StreamPart& part) {
    if (part.failure) return take(*part.failure);
    const int status = stream_->status();
    span_.set("http.response.status_code", status);
    // A client that followed a redirect would take the request past the gateway's rules.
    if (status >= 300 && status < 400) return give_up("redirect", "it redirects; give its final URL");
    if (is_upstreams_fault(status, *upstream_) && has_next()) {
      if (status == 429 && !rate_limit_) rate_limit_ = times_to_retry(stream_->headers(), *upstream_);
      return give_up(std::to_string(status), fmt::format("it answered {}", status));
    }
    const bool is_read_whole = status >= 400 || outgoing_.timeout;
    const auto is_preamble = outgoing_.protocol->is_preamble;
    const bool may_refuse_late =
        is_preamble != nullptr && status == 200 && has_next(Setback::kTooLong) && is_event_stream();
    const bool may_wait = may_refuse_late && sent_bytes_ >= kMinRefusedBytes;
    if ((is_read_whole || may_wait) && !outgoing_.memory->grow_by(2 * part.bytes.size()))
      return outgoing_.answer(target(), http::short_of_memory());
    body_ += part.bytes;
    if (is_compressed(body_)) return give_up("broken", "its reply is compressed, and does not say so");
    if (status == 200 && body_.empty() && outgoing_.body) return give_up("broken", "its reply is empty");
    if (may_refuse_late && stream_says_too_long(body_)) return pass_on_as_too_long();
    if (status >= 400 && part.is_last) return take_error(status);
    if (part.is_last || !(is_read_whole || (may_wait && is_preamble(body_)))) return answer(part.is_last);
    body_.size() <= kMaxWholeBytes ? read() : give_up("broken", "its reply is too long");
  }

  void take_error(int status) {
    if (says_too_long(status, body_))
      return has_next(Setback::kTooLong) ? pass_on_as_too_long() : answer(true);
    const std::size_t again = next_after(Setback::kUnreadable);
    if (again < outgoing_.targets.size() && outgoing_.targets[again].only_after &&
        says_unreadable(status, body_))
      return give_up(std::to_string(status), "it cannot read the thinking of another", Setback::kUnreadable);
    if (status == 400 && target().is_tentative && has_next())
      return give_up("400", "it refused a conversation that moved to it");
    answer(true);
  }

  // An agent compacts its history on this error, so it is kept in case no other model answers.
  void pass_on_as_too_long() {
    if (!too_long_) too_long_.emplace(target(), whole_error());
    give_up("too_long", "", Setback::kTooLong);
  }

  http::Response whole_error() {
    http::Response response{.status = stream_->status(), .body = std::move(body_)};
    add_upstreams_headers(stream_->headers(), *upstream_, response);
    hide_key(*upstream_, *outgoing_.protocol, response);
    return response;
  }

  void fail_with(http::Response response) {
    too_long_ ? outgoing_.answer(too_long_->first, std::move(too_long_->second))
              : outgoing_.answer(target(), std::move(response));
  }

  void take(const StreamFailure& failure) {
    if (failure.cause == Cause::kUnreachable || failure.cause == Cause::kTls)
      relay_.health_.at(upstream_->name).cools_down_until = Clock::now() + kCooldown;
    if (failure.cause != Cause::kCancelled) return give_up(name_of(failure.cause), failure.message);
    relay_.count_error(outgoing_.route, upstream_->name, name_of(failure.cause), failure.message);
    span_.fail(name_of(failure.cause));
    outgoing_.answer(target(), error(kClientLeft, "client_left", "the client has left"));
  }

  void give_up(std::string_view cause, const std::string& message, Setback setback = Setback::kFault) {
    relay_.count_error(outgoing_.route, upstream_->name, cause, message);
    span_.fail(cause);
    span_.end();
    if (setback == Setback::kFault) {
      failures_ += fmt::format("{}the upstream '{}' failed: {}", failures_.empty() ? "" : "; ",
                               printable(upstream_->name), message);
    }
    if (!has_next(setback)) return fail_with(failure_of_all(cause));
    // After one fault, whatever answers is only a stand-in.
    const bool has_failed = setback == Setback::kFault || target().reason == "failover";
    tried_ = next_after(setback);
    if (has_failed || setback == Setback::kTooLong) target().reason = has_failed ? "failover" : "too_long";
    try_target();
  }

  http::Response failure_of_all(std::string_view last_cause) const {
    // An upstream that is only busy will take the request later, and the client should know when.
    if (rate_limit_) {
      http::Response response = error(429, "upstream_busy", failures_);
      if (!rate_limit_->empty()) response.headers = *rate_limit_;  // in place of our own Retry-After
      return response;
    }
    return last_cause == name_of(Cause::kTimeout) ? error(504, "upstream_timeout", failures_)
                                                  : error(502, "upstream_failed", failures_);
  }

  void answer(bool is_whole) {
    if (const int status = stream_->status(); status >= 400) {
      std::string message =
          is_upstreams_fault(status, *upstream_) ? fmt::format("it answered {}", status) : "";
      if (status == 404 && outgoing_.is_inference)
        message = "it answered 404; check its url, its query and the model's name";
      relay_.count_error(outgoing_.route, upstream_->name, std::to_string(status), message);
      span_.fail(std::to_string(status));
      span_.end();
      return fail_with(whole_error());
    }
    http::Response response{.status = stream_->status(), .body = std::move(body_)};
    add_upstreams_headers(stream_->headers(), *upstream_, response);
    relay_.first_byte_.add({{"upstream", upstream_->name}},
                           std::chrono::duration<double>(Clock::now() - started_).count());
    const bool has_events = is_event_stream();
    const auto reply = std::make_shared<Reply>(relay_, outgoing_, target(), std::move(stream_),
                                               std::move(span_), has_events, sent_bytes_);
    response.body = reply->pass(std::move(response.body), is_whole);
    if (!is_whole) response.more = [reply](http::Deliver deliver) { reply->read(std::move(deliver)); };
    outgoing_.answer(target(), std::move(response));
  }

  Relay& relay_;
  UpstreamRequest outgoing_;
  std::size_t tried_ = 0;
  std::string failures_;
  std::optional<HeaderLines> rate_limit_;                      // of the first upstream that answered 429
  std::optional<std::pair<Target, http::Response>> too_long_;  // the first such refusal

  // These belong to the current attempt.
  const Upstream* upstream_ = nullptr;
  Clock::time_point started_;
  std::size_t sent_bytes_ = 0;
  std::unique_ptr<ResponseStream> stream_;
  tracing::Span span_;
  std::string body_;
};

Relay::Relay(const Settings& settings, const tracing::Tracer& tracer, prometheus::Registry& registry,
             http::Log log)
    : settings_(settings),
      tracer_(tracer),
      log_(std::move(log)),
      requests_(registry, "turnout_gateway_requests_total", "Requests sent to upstreams, failovers too."),
      errors_(registry, "turnout_gateway_errors_total", "Requests to upstreams that failed, by cause."),
      tokens_(registry, "turnout_gateway_tokens_total", "Tokens, as upstreams report them."),
      first_byte_(registry, "turnout_gateway_first_byte_seconds",
                  "From sending a request to the first byte of a good reply.",
                  {0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}) {
  for (const Upstream& upstream : settings.upstreams) health_.try_emplace(upstream.name);
}

void Relay::send(UpstreamRequest outgoing) {
  std::vector<Target>& targets = outgoing.targets;
  const Destination first = targets.at(0).to;
  std::stable_partition(targets.begin(), targets.end(), [this, now = Clock::now()](const Target& target) {
    return health_.at(target.to.upstream).cools_down_until.load() <= now;
  });
  if (targets[0].to != first) targets[0].reason = "failover";
  std::make_shared<Attempts>(*this, std::move(outgoing))->try_target();
}

// Logs the message too, unless it is empty or the upstream has had a line lately.
void Relay::count_error(const std::string& route, const std::string& upstream, std::string_view cause,
                        const std::string& message) {
  errors_.add({{"route", route}, {"upstream", upstream}, {"cause", cause}});
  std::atomic<Clock::time_point>& next = health_.at(upstream).next_log_line;
  if (message.empty() || cause == name_of(Cause::kCancelled) || Clock::now() < next.load()) return;
  next = Clock::now() + kLogInterval;
  log_(fmt::format("gateway: the upstream '{}' failed: {}", upstream, message));
}

}  // namespace turnout::serving::gateway
