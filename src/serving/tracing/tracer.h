// OpenTelemetry's spans. They are for names and numbers: nothing that a user wrote goes into one.
#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "serving/tracing/otlp.h"
#include "serving/tracing/settings.h"

namespace turnout::serving::tracing {

// A longer name or value is cut.
inline constexpr std::size_t kMaxTextBytes = 256;

class Exporter;

// For one thread at a time. It may outlive its tracer.
class Span {
 public:
  Span();  // records nothing, and has no valid context
  Span(Span&& other) noexcept;
  Span& operator=(Span&& other) noexcept;  // ends this one first
  ~Span();

  // If not, all but context() does nothing.
  bool is_recording() const { return open_ != nullptr; }
  // It is valid whenever tracing is on, even if the span is not sampled or has ended.
  const Context& context() const { return context_; }

  // A key that has been set gets the new value.
  void set(std::string_view key, std::string_view text);
  void set(std::string_view key, const std::vector<std::string>& texts);
  void set(std::string_view key, std::floating_point auto number) { put(key, static_cast<double>(number)); }
  void set(std::string_view key, std::same_as<bool> auto flag) { put(key, flag); }
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  void set(std::string_view key, Integer number) {
    put(key, static_cast<std::int64_t>(number));
  }
  // `error_type` is one of few words, such as "timeout" or "503".
  void fail(std::string_view error_type);
  void end() noexcept;

 private:
  friend class Tracer;
  struct Open;

  void put(std::string_view key, AttributeValue value);

  Context context_;
  std::unique_ptr<Open> open_;
};

// Sets server.address and server.port to those of an http or https URL.
void set_server(Span& span, const std::string& url);

// Thread-safe.
class Tracer {
 public:
  Tracer() = default;  // it is off
  // `log` is called on any thread, until the tracer has stopped.
  Tracer(Settings settings, const std::function<void(const std::string& line)>& log);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer() { stop(); }

  bool is_on() const { return exporter_ != nullptr; }
  Span start(std::string name, Kind kind, const Context& parent) const;
  // Sends the spans that have ended, if that takes only a moment. Those that end later are dropped.
  void stop();

  std::uint64_t exported() const;
  std::uint64_t dropped() const;

 private:
  bool samples(const Context& parent, const TraceId& trace) const;

  double sample_ = 1;
  bool is_parent_based_ = true;
  std::shared_ptr<Exporter> exporter_;
};

}  // namespace turnout::serving::tracing
