#include "serving/tracing/exporter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/net/http_client.h"
#include "base/number.h"

namespace turnout::serving::tracing {
namespace {

constexpr int kTries = 4;
constexpr std::chrono::seconds kLongestRetryAfter{30};
constexpr std::size_t kMaxReplyBytes = 64 << 10;

std::chrono::seconds retry_after_in(const HeaderLines& headers) {
  const auto found = std::ranges::find(headers, "retry-after", &HeaderLines::value_type::first);
  const unsigned seconds = found == headers.end() ? 0 : to_number<unsigned>(found->second).value_or(0);
  return std::min(std::chrono::seconds(seconds), kLongestRetryAfter);
}

}  // namespace

Exporter::Exporter(Settings settings, std::function<void(const std::string&)> log)
    : settings_(std::move(settings)),
      log_(std::move(log)),
      origin_(origin_of(settings_.url).value_or("the collector")),
      thread_([this] { run(); }) {}

void Exporter::add(SpanRecord span) {
  std::unique_lock lock(mutex_);
  if (stop_by_ || queue_.size() >= settings_.queue_spans) {
    has_overflowed_ |= !stop_by_;
    ++dropped_;
    return;
  }
  queue_.push_back(std::move(span));
  const bool is_news = queue_.size() == 1 || queue_.size() == settings_.batch_spans;
  lock.unlock();
  if (is_news) wake_.notify_one();
}

void Exporter::stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (stop_by_) return;
    stop_by_ = Clock::now() + settings_.flush;
  }
  wake_.notify_one();
  thread_.join();
  client_.stop();
}

void Exporter::run() {
  for (std::vector<SpanRecord> batch; !(batch = next_batch()).empty();) {
    try {
      send(batch);
    } catch (const std::exception& error) {
      dropped_ += batch.size();
      report(error.what());
    }
    std::unique_lock lock(mutex_);
    if (!std::exchange(has_overflowed_, false)) continue;
    lock.unlock();
    report("it takes them more slowly than they are made; lower tracing's sample");
  }
}

std::vector<SpanRecord> Exporter::next_batch() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [&] { return stop_by_ || !queue_.empty(); });
  wake_.wait_for(lock, settings_.delay, [&] { return stop_by_ || queue_.size() >= settings_.batch_spans; });
  if (stop_by_ && Clock::now() >= *stop_by_) dropped_ += std::exchange(queue_, {}).size();
  const auto end =
      queue_.begin() + static_cast<std::ptrdiff_t>(std::min(queue_.size(), settings_.batch_spans));
  std::vector<SpanRecord> batch(std::make_move_iterator(queue_.begin()), std::make_move_iterator(end));
  queue_.erase(queue_.begin(), end);
  return batch;
}

void Exporter::send(const std::vector<SpanRecord>& batch) {
  const std::string body = export_request(settings_.resource, batch);
  Reply reply = post(body);
  Clock::duration backoff = settings_.backoff;
  for (int tries = 1; reply.may_retry && tries < kTries; ++tries, backoff *= 2) {
    if (!pause(std::max<Clock::duration>(backoff, reply.retry_after))) tries = kTries;  // one last
    reply = post(body);
  }
  const std::uint64_t lost =
      reply.fault.empty() ? std::min<std::uint64_t>(reply.rejected, batch.size()) : batch.size();
  exported_ += batch.size() - lost;
  dropped_ += lost;
  if (lost > 0) report(reply.fault.empty() ? "it rejects some" : reply.fault);
}

Exporter::Reply Exporter::post(const std::string& body) {
  std::map<std::string, std::string> headers = settings_.headers;
  headers["content-type"] = "application/x-protobuf";
  const Clock::time_point deadline = Clock::now() + settings_.timeout;
  const auto stream = client_.send({.method = "POST",
                                    .url = settings_.url,
                                    .headers = {headers.begin(), headers.end()},
                                    .body = body,
                                    .ca_file = settings_.ca_file});
  std::string reply;
  for (bool is_last = false; !is_last && reply.size() < kMaxReplyBytes;) {
    const std::optional<StreamPart> part = read(*stream, deadline);
    // It may have the batch, which a retry would double.
    if (!part) return {.fault = "it does not answer in time"};
    if (part->failure)
      return {.fault = part->failure->message,
              .may_retry = part->failure->cause != StreamFailure::Cause::kTls};
    reply += part->bytes;
    is_last = part->is_last;
  }
  const int status = stream->status();
  if (status / 100 == 2) return {.rejected = rejected_spans(reply)};
  // Its own words are not shown, since they may repeat a key.
  return {.fault = fmt::format("it answers with status {}", status),
          .may_retry = status == 429 || (status >= 502 && status <= 504),
          .retry_after = retry_after_in(stream->headers())};
}

std::optional<StreamPart> Exporter::read(ResponseStream& stream, Clock::time_point deadline) {
  // A part may still come after this has given up.
  const auto received = std::make_shared<std::optional<StreamPart>>();
  stream.read([this, received](StreamPart part) {
    const std::scoped_lock lock(mutex_);
    *received = std::move(part);
    wake_.notify_one();
  });
  std::unique_lock lock(mutex_);
  while (!*received) {
    const Clock::time_point until = std::min(deadline, stop_by_.value_or(deadline));
    if (wake_.wait_until(lock, until) == std::cv_status::timeout) break;
  }
  return std::move(*received);
}

bool Exporter::pause(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return !wake_.wait_for(lock, time, [&] { return stop_by_.has_value(); });
}

void Exporter::report(const std::string& fault) {
  if (Clock::now() < next_log_line_) return;
  next_log_line_ = Clock::now() + std::chrono::minutes(5);
  log_(fmt::format("tracing: spans for {} are dropped, {} so far: {}", origin_, dropped(), fault));
}

}  // namespace turnout::serving::tracing
