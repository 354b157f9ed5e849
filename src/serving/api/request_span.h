#pragma once

#include "serving/http/message.h"
#include "serving/tracing/tracer.h"

namespace turnout::serving::api {

// Starts a request's own span, and makes `respond` keep it open until the whole reply has been passed on.
// `pattern` is the endpoint's, so it has none of the caller's words. Returns the parent of the other spans.
tracing::Context start_request_span(const tracing::Tracer& tracer, const http::Request& request,
                                    const std::string& pattern, http::Respond& respond);

}  // namespace turnout::serving::api
