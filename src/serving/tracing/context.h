// A place in a trace, and its form in the headers of W3C Trace Context.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "base/net/streaming_client.h"

namespace turnout::serving::tracing {

using TraceId = std::array<std::uint8_t, 16>;
using SpanId = std::array<std::uint8_t, 8>;

struct Context {
  static constexpr std::uint8_t kSampled = 1;
  static constexpr std::uint8_t kRandomTraceId = 2;

  TraceId trace_id{};
  SpanId span_id{};
  std::uint8_t flags = 0;
  std::string tracestate{};
  bool is_remote = false;  // it came in a request

  // A span whose parent is not valid starts a new trace.
  bool is_valid() const { return trace_id != TraceId{} && span_id != SpanId{}; }
  bool is_sampled() const { return (flags & kSampled) != 0; }
};

// The names of `headers` are in lower case. Without a well-formed traceparent the context is not valid. A
// malformed tracestate is left out.
Context context_of(const std::map<std::string, std::string>& headers);

std::string traceparent_of(const Context& context);

// Puts the context in place of any that `headers` have. One that is not valid changes nothing.
void propagate(const Context& context, HeaderLines& headers);

}  // namespace turnout::serving::tracing
