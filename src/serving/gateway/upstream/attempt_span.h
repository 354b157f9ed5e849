// The span of one attempt at an upstream, in the words of OpenTelemetry's conventions for generative AI.
#pragma once

#include "serving/gateway/upstream/relay.h"

namespace turnout::serving::gateway {

tracing::Span attempt_span(const tracing::Tracer& tracer, const UpstreamRequest& outgoing,
                           const Target& target, const Upstream& upstream);

// Only of what the upstream has reported.
void describe_usage(const Usage& usage, tracing::Span& span);

}  // namespace turnout::serving::gateway
