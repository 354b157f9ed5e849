#include "serving/gateway/upstream/attempt_span.h"

namespace turnout::serving::gateway {

tracing::Span attempt_span(const tracing::Tracer& tracer, const UpstreamRequest& outgoing,
                           const Target& target, const Upstream& upstream) {
  if (!tracer.is_on()) return {};
  const Protocol& protocol = *outgoing.protocol;
  const std::string& model = target.to.model;
  const std::string name = model.empty() ? protocol.span_name : protocol.span_name + " " + model;
  tracing::Span span =
      tracer.start(outgoing.is_inference ? name : outgoing.method, tracing::Kind::kClient, outgoing.trace);
  if (!span.is_recording()) return span;
  tracing::set_server(span, upstream.url);
  span.set("http.request.method", outgoing.method);
  span.set("turnout.upstream", upstream.name);
  span.set("turnout.reason", target.reason);
  if (!outgoing.is_inference) return span;
  span.set("gen_ai.operation.name", protocol.span_name);
  span.set("gen_ai.provider.name", protocol.provider);
  if (!model.empty()) span.set("gen_ai.request.model", model);
  if (!outgoing.conversation.empty()) span.set("gen_ai.conversation.id", outgoing.conversation);
  return span;
}

void describe_usage(const Usage& usage, tracing::Span& span) {
  const auto set = [&](const char* key, std::int64_t tokens) {
    if (tokens > 0) span.set(key, tokens);
  };
  set("gen_ai.usage.input_tokens", usage.input);
  set("gen_ai.usage.output_tokens", usage.output);
  set("gen_ai.usage.cache_read.input_tokens", usage.cached);
  set("gen_ai.usage.cache_write.input_tokens", usage.written);
}

}  // namespace turnout::serving::gateway
