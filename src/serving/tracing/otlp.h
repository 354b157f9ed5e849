// Spans in the protobuf form of the OpenTelemetry Protocol.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "serving/tracing/context.h"

namespace turnout::serving::tracing {

// The values are OTLP's.
enum class Kind { kInternal = 1, kServer = 2, kClient = 3 };

using AttributeValue = std::variant<std::string, bool, std::int64_t, double, std::vector<std::string>>;

struct SpanRecord {
  std::string name;
  Kind kind = Kind::kInternal;
  Context context{};
  SpanId parent_id{};  // zeros for the first span of a trace
  bool has_remote_parent = false;
  std::uint64_t start = 0;  // in nanoseconds since 1970
  std::uint64_t end = 0;
  std::vector<std::pair<std::string, AttributeValue>> attributes{};
  bool has_failed = false;
};

// An ExportTraceServiceRequest.
std::string export_request(const std::map<std::string, std::string>& resource,
                           std::span<const SpanRecord> spans);

// How many spans an ExportTraceServiceResponse rejects. It is 0 for anything else.
std::uint64_t rejected_spans(std::string_view response);

}  // namespace turnout::serving::tracing
