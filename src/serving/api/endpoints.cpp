// The table of endpoints, and the thread that each runs on.
#include <fmt/format.h>

#include <algorithm>

#include "embedded/api.h"
#include "serving/api/example_index.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"
#include "serving/api/request_span.h"

namespace turnout::serving {
namespace api {
namespace {

// Parsing a larger body would hold up the I/O thread, and so every caller.
constexpr std::size_t kMaxParsedAtOnce = 4 << 10;

using Handler = std::function<http::Response(const Call&)>;
using ErrorShape = http::Response (*)(const Refusal&);
using Start = std::function<void(Call, http::Respond)>;

http::Response openai_error(const Refusal& refusal) {
  return refusal.response();
}

http::Response response_of(const Outcome& outcome, ErrorShape shape = openai_error) {
  try {
    return outcome();
  } catch (...) {
    return shape(current_refusal());
  }
}

// A bad id is repaired and not refused, since it is no reason to leave a request unrouted.
std::string request_id_of(const http::Request& request) {
  std::string id(request.header("x-request-id").value_or("").substr(0, kRequestIdBytes));
  std::ranges::replace_if(id, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return id;
}

Start at_once(Handler handler, ErrorShape shape = openai_error) {
  return [handler = std::move(handler), shape](const Call& call, const http::Respond& respond) {
    respond(response_of([&] { return handler(call); }, shape));
  };
}

Start blocking(Handler handler, decltype(&Services::run_blocking) run = &Services::run_blocking,
               bool catches_up = true) {
  return [handler = std::move(handler), run, catches_up](Call call, const http::Respond& respond) {
    call.catches_up = catches_up;
    Services& services = call.services;
    const std::string caller = call.caller.name;
    auto work = [handler, call = std::move(call), respond] {
      // A change is made even if nobody waits for the reply.
      if (call.request.method == "GET" && call.caller.stop.stop_requested()) return;
      respond(response_of([&] {
        const ParseReservation reservation(call.request);
        return handler(call);
      }));
    };
    if (!(services.*run)(std::move(work), caller)) respond(overloaded().response());
  };
}

Start blocking(http::Response (*handler)(const Call&, StoredChange::Kind), StoredChange::Kind kind) {
  using enum StoredChange::Kind;
  const bool is_switch = kind == kSwitchOff || kind == kSwitchOn;
  return blocking([=](const Call& call) { return handler(call, kind); },
                  is_switch || kind == kFreeze ? &Services::run_urgent : &Services::run_blocking, !is_switch);
}

Start routing(RouteQuery (*parse)(const Call&), ErrorShape shape = openai_error) {
  const auto submit = [=](const Call& call, const http::Respond& respond) {
    const auto done = [respond, shape](const Outcome& outcome) { respond(response_of(outcome, shape)); };
    bool is_queued = false;
    try {
      RouteQuery query = [&] {
        const ParseReservation reservation(call.request);
        return parse(call);
      }();
      is_queued = submit_query(call, std::move(query), done);
    } catch (...) {
      respond(shape(current_refusal()));
      return;
    }
    if (!is_queued) respond(shape(overloaded()));
  };
  return [submit, shape](Call call, http::Respond respond) {
    // These paths have no parameters.
    const std::string path = fmt::format("/{}", fmt::join(call.request.path, "/"));
    call.trace = start_request_span(call.services.tracer(), call.request, path, respond);
    if (call.request.body.size() <= kMaxParsedAtOnce) return submit(call, respond);
    // The free allowance does not apply to a queued body: its client may leave and send another, so the limit
    // on connections does not bound their number.
    if (!call.request.memory->grow_by(http::Reservation::kFreeBytes)) return respond(shape(overloaded()));
    Services& services = call.services;
    Caller caller = call.caller;
    services.compute(std::move(caller), Length::kLong,
                     [submit, call = std::move(call), respond = std::move(respond)] {
                       submit(call, respond);
                       return false;
                     });
  };
}

std::string without_security() {
  OrderedJson document = OrderedJson::parse(embedded::api::kOpenapiJson);
  for (OrderedJson& methods : document["paths"]) {
    for (OrderedJson& operation : methods) operation.erase("security");
  }
  document["components"].erase("securitySchemes");
  return dump_json(document);
}

http::Response show_openapi(const Call& call) {
  // An open endpoint reads no key, so its caller is an admin only where there are none.
  if (!call.is_admin()) return {.body = std::string(embedded::api::kOpenapiJson)};
  static const std::string keyless = without_security();
  return {.body = keyless};
}

http::Response show_health(const Call& /*call*/) {
  return ok({{"status", "ok"}});
}

http::Response show_readiness(const Call& call) {
  if (!call.services.is_ready()) throw Refusal(503, "draining", "", "the server is shutting down");
  return show_health(call);
}

http::Response show_metrics(const Call& call) {
  return {.body = call.services.metrics(), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace
}  // namespace api

std::vector<Endpoint> api_endpoints(Services& services) {
  using namespace api;
  using enum Access;
  using enum StoredChange::Kind;

  std::vector<Endpoint> endpoints;
  const auto indexes = std::make_shared<ExampleIndexCache>();
  const auto add = [&](const char* method, const char* pattern, Access access, Start start) {
    auto handle = [&services, indexes, start = std::move(start)](http::Request request, const Author& author,
                                                                 http::Respond respond) {
      std::string id = request_id_of(request);
      if (!id.empty()) {
        respond = [id, send = std::move(respond)](http::Response response) {
          response.headers.emplace_back("X-Request-Id", id);
          send(std::move(response));
        };
      }
      Caller caller = caller_of(request);
      start({services, indexes, std::move(request), author, std::move(id), std::move(caller)},
            std::move(respond));
    };
    endpoints.push_back({method, pattern, access, std::move(handle)});
  };

  add("POST", "/v1/route", kRouting, routing(parse_route));
  for (const char* path : {"/predict", "/", "/invocations"})
    add("POST", path, kRouting, routing(parse_predict, tei_error));
  add("GET", "/info", kRouting, blocking(show_classifier));
  add("POST", "/classify", kRouting, routing(parse_classify));
  add("POST", "/v1/classify", kRouting, routing(parse_classify));
  add("POST", "/v1/feedback", kRouting, blocking(give_feedback));
  add("GET", "/v1/routers", kRouting, at_once(list_routers));
  add("GET", "/v1/routes", kRouting, blocking(list_routes));

  add("PUT", "/v1/routes/{route}", kAdmin, blocking(put_route));
  add("DELETE", "/v1/routes/{route}", kAdmin, blocking(change_route, kRemoveRoute));
  add("POST", "/v1/routes/{route}/disable", kAdmin, blocking(change_route, kSwitchOff));
  add("POST", "/v1/routes/{route}/enable", kAdmin, blocking(change_route, kSwitchOn));
  add("GET", "/v1/examples", kAdmin, blocking(list_examples));
  add("POST", "/v1/examples", kAdmin, blocking(add_example));
  add("DELETE", "/v1/examples/{id}", kAdmin, blocking(remove_example));

  add("GET", "/v1/changes", kAdmin, blocking(list_changes));
  add("POST", "/v1/changes/{number}/approve", kAdmin, blocking(change_entry, kApprove));
  add("POST", "/v1/changes/{number}/undo", kAdmin, blocking(change_entry, kUndo));
  add("POST", "/v1/undo", kAdmin, blocking(undo_by_key, &Services::run_urgent));
  add("POST", "/v1/rollback", kAdmin, blocking(roll_back, &Services::run_urgent));
  add("POST", "/v1/freeze", kAdmin, blocking(change_router, kFreeze));
  add("POST", "/v1/thaw", kAdmin, blocking(change_router, kThaw));
  add("POST", "/v1/reload", kAdmin, blocking(reload));
  add("POST", "/v1/refit", kAdmin, blocking(start_refit));

  add("GET", "/v1/decisions", kAdmin, blocking(list_decisions));
  add("GET", "/v1/decisions/{id}", kAdmin, blocking(show_decision));
  add("POST", "/v1/decisions/{id}/dismiss", kAdmin, blocking(dismiss_decision));
  add("GET", "/v1/export/decisions", kAdmin, blocking(export_decisions));
  add("GET", "/v1/export/outcomes", kAdmin, blocking(export_outcomes));
  add("GET", "/v1/spend", kAdmin, blocking(show_spend));
  add("GET", "/v1/stats", kAdmin, blocking(show_stats));
  add("GET", "/v1/sample", kAdmin, blocking(list_sample));
  add("POST", "/v1/sample/{id}/label", kAdmin, blocking(label_sampled));
  add("POST", "/v1/sample/{id}/skip", kAdmin, blocking(skip_sampled));
  add("DELETE", "/v1/sample/{id}/skip", kAdmin, blocking(skip_sampled));
  add("GET", "/v1/live-error", kAdmin, blocking(show_live_error));
  add("POST", "/v1/erase", kAdmin, blocking(erase_text));

  add("GET", "/healthz", kOpen, at_once(show_health));
  add("GET", "/readyz", kOpen, at_once(show_readiness));
  for (const char* path : {"/health", "/ping"}) add("GET", path, kOpen, at_once(show_readiness, tei_error));
  add("GET", "/openapi.json", kOpen, at_once(show_openapi));
  add("GET", "/metrics", kRouting, at_once(show_metrics));
  return endpoints;
}

}  // namespace turnout::serving
