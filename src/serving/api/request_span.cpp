#include "serving/api/request_span.h"

namespace turnout::serving::api {

tracing::Context start_request_span(const tracing::Tracer& tracer, const http::Request& request,
                                    const std::string& pattern, http::Respond& respond) {
  if (!tracer.is_on()) return {};
  const auto span = std::make_shared<tracing::Span>(tracer.start(
      request.method + " " + pattern, tracing::Kind::kServer, tracing::context_of(request.headers)));
  span->set("http.request.method", request.method);
  span->set("http.route", pattern);
  span->set("url.path", pattern);
  span->set("url.scheme", "http");
  respond = [span, send = std::move(respond)](http::Response response) {
    tracing::Span own = std::move(*span);
    own.set("http.response.status_code", response.status);
    if (response.status >= 500) own.fail(std::to_string(response.status));
    if (response.more) {
      response.more = [kept = std::make_shared<tracing::Span>(std::move(own)),
                       more = std::move(response.more)](http::Deliver deliver) { more(std::move(deliver)); };
    }
    send(std::move(response));
  };
  return span->context();
}

}  // namespace turnout::serving::api
