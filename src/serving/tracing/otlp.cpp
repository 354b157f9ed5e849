// The numbers of the fields are those of opentelemetry-proto's version 1, which never change.
#include "serving/tracing/otlp.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/utf8.h"

namespace turnout::serving::tracing {
namespace {

using protozero::pbf_tag_type;
using protozero::pbf_writer;

// A collector refuses a whole batch for one string that is not UTF-8.
void add_text(pbf_writer& message, pbf_tag_type field, std::string_view text) {
  message.add_string(field, repair_utf8(text));
}

template <std::size_t kBytes>
void add_id(pbf_writer& message, pbf_tag_type field, const std::array<std::uint8_t, kBytes>& id) {
  message.add_bytes(field, reinterpret_cast<const char*>(id.data()), id.size());
}

void add_value(pbf_writer& message, pbf_tag_type field, const AttributeValue& value) {
  enum : pbf_tag_type { kString = 1, kBool, kInteger, kDouble, kArray };
  constexpr pbf_tag_type kValues = 1;
  pbf_writer any(message, field);
  if (const auto* text = std::get_if<std::string>(&value)) add_text(any, kString, *text);
  if (const auto* flag = std::get_if<bool>(&value)) any.add_bool(kBool, *flag);
  if (const auto* integer = std::get_if<std::int64_t>(&value)) any.add_int64(kInteger, *integer);
  if (const auto* number = std::get_if<double>(&value)) any.add_double(kDouble, *number);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
    pbf_writer array(any, kArray);
    for (const std::string& text : *texts) add_value(array, kValues, text);
  }
}

void add_attribute(pbf_writer& message, pbf_tag_type field, std::string_view key,
                   const AttributeValue& value) {
  enum : pbf_tag_type { kKey = 1, kValue };
  pbf_writer pair(message, field);
  add_text(pair, kKey, key);
  add_value(pair, kValue, value);
}

void add_span(pbf_writer& message, pbf_tag_type field, const SpanRecord& record) {
  enum : pbf_tag_type { kTrace = 1, kId, kState, kParent, kName, kKind, kStart, kEnd, kAttributes };
  constexpr pbf_tag_type kStatus = 15;
  constexpr pbf_tag_type kFlags = 16;
  constexpr pbf_tag_type kStatusCode = 3;
  constexpr std::int32_t kError = 2;
  constexpr std::uint32_t kParentIsLocal = 0x100;
  constexpr std::uint32_t kParentIsRemote = 0x300;

  pbf_writer span(message, field);
  add_id(span, kTrace, record.context.trace_id);
  add_id(span, kId, record.context.span_id);
  if (!record.context.tracestate.empty()) add_text(span, kState, record.context.tracestate);
  if (record.parent_id != SpanId{}) add_id(span, kParent, record.parent_id);
  add_text(span, kName, record.name);
  span.add_enum(kKind, static_cast<std::int32_t>(record.kind));
  span.add_fixed64(kStart, record.start);
  span.add_fixed64(kEnd, record.end);
  for (const auto& [key, value] : record.attributes) add_attribute(span, kAttributes, key, value);
  if (record.has_failed) pbf_writer(span, kStatus).add_enum(kStatusCode, kError);
  span.add_fixed32(kFlags,
                   record.context.flags | (record.has_remote_parent ? kParentIsRemote : kParentIsLocal));
}

void add_resource(pbf_writer& message, pbf_tag_type field, std::map<std::string, std::string> attributes) {
  constexpr pbf_tag_type kAttributes = 1;
  attributes.emplace("service.name", "turnout");
  attributes.emplace("service.version", TURNOUT_VERSION);
  pbf_writer resource(message, field);
  for (const auto& [key, value] : attributes) add_attribute(resource, kAttributes, key, value);
}

void add_scope(pbf_writer& message, pbf_tag_type field) {
  enum : pbf_tag_type { kName = 1, kVersion };
  pbf_writer scope(message, field);
  scope.add_string(kName, "turnout");
  scope.add_string(kVersion, TURNOUT_VERSION);
}

}  // namespace

std::string export_request(const std::map<std::string, std::string>& resource,
                           std::span<const SpanRecord> spans) {
  constexpr pbf_tag_type kResourceSpans = 1;
  enum : pbf_tag_type { kResource = 1, kScopeSpans };
  enum : pbf_tag_type { kScope = 1, kSpans };
  std::string bytes;
  {
    // A writer fills in its message's length as it is destroyed.
    pbf_writer request(bytes);
    pbf_writer of_resource(request, kResourceSpans);
    add_resource(of_resource, kResource, resource);
    pbf_writer of_scope(of_resource, kScopeSpans);
    add_scope(of_scope, kScope);
    for (const SpanRecord& span : spans) add_span(of_scope, kSpans, span);
  }
  return bytes;
}

std::uint64_t rejected_spans(std::string_view response) {
  constexpr pbf_tag_type kPartialSuccess = 1;
  constexpr pbf_tag_type kRejectedSpans = 1;
  try {
    protozero::pbf_reader whole(response.data(), response.size());
    if (!whole.next(kPartialSuccess, protozero::pbf_wire_type::length_delimited)) return 0;
    protozero::pbf_reader partial = whole.get_message();
    return partial.next(kRejectedSpans, protozero::pbf_wire_type::varint) ? partial.get_uint64() : 0;
  } catch (const protozero::exception&) {
    return 0;  // some back ends answer in JSON
  }
}

}  // namespace turnout::serving::tracing
