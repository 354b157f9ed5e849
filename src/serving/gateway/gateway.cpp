#include "serving/gateway/gateway.h"

#include <algorithm>

#include "base/utf8.h"
#include "serving/api/request_span.h"
#include "serving/gateway/affinity.h"
#include "serving/gateway/routers.h"
#include "serving/gateway/upstream/headers.h"

namespace turnout::serving::gateway {
namespace {

using Handle = std::function<void(Call&)>;

// This allows for the upstream's copy of a body too.
constexpr std::size_t kMemoryPerRelayedByte = 6;

// Reading, cancelling or deleting what an upstream has stored goes to that upstream.
void relay_to_holder(const Call& call, const Protocol& protocol, const Operation& operation) {
  Gateway& gateway = call.gateway;
  const http::Request& request = call.request;
  const http::Respond& respond = call.respond;
  if (is_dry_run(request)) api::refuse("X-Turnout-Dry-Run", "is only for requests that have a body");
  const bool is_reply = operation.kind == Operation::Kind::kFindReply;
  UpstreamRequest outgoing{.method = request.method,
                           .path = upstream_path(operation, request),
                           .headers = unscreened_headers(gateway.settings, request),
                           .targets = {},
                           .query = request.raw_query,
                           .route = "(responses)",
                           .stop = request.watch_client(),
                           .memory = request.memory,
                           .protocol = &protocol,
                           .trace = call.trace};
  if (request.method == "POST") outgoing.body = [](const Target& /*target*/) { return std::string(); };
  outgoing.answer = [respond](const Target& /*target*/, http::Response reply) { respond(std::move(reply)); };
  const auto send = [&gateway, outgoing, respond, is_reply,
                     slot = gateway.admit(request.caller)](Pins::Found found) mutable {
    const std::vector<const Upstream*> upstreams = gateway.settings.speaking(outgoing.protocol->api);
    Placement holder = found.pins[0].value_or(Placement());
    if (upstreams.size() == 1) holder.to.upstream = upstreams[0]->name;
    if (holder.to.upstream.empty()) {
      const char* thing = is_reply ? "response" : "conversation";
      const api::Refusal unknown(
          404, fmt::format("{}_not_found", thing), "",
          fmt::format("the gateway did not relay that {}, or has forgotten it", thing));
      return respond(
          (found.store_failed ? store_is_down() : unknown).response(outgoing.protocol->conventions.error));
    }
    outgoing.targets = {{holder.to, "previous_response"}};
    // The items of a response that ran in the background are first seen here.
    outgoing.on_id = [&pins = gateway.pins, holder, is_reply, slot](const Target& /*target*/,
                                                                    const ReplyReader::Id& id) {
      if (is_reply && id.kind != ReplyReader::Id::Kind::kReply)
        pins.put(item_key(item_hash(id.text)), holder);
    };
    gateway.relay.send(std::move(outgoing));
  };
  const std::string& id = request.path[2];
  gateway.pins.find({{is_reply ? response_key(id) : conversation_key(id), is_reply, true}}, send);
}

// Codex falls back on HTTP at once if it gets 426, and tries again and again after any other status.
void decline_web_socket(const Call& call) {
  const bool is_upgrade = call.request.header("upgrade").has_value();
  http::Response response =
      is_upgrade ? http::error_response(426, "websocket_not_supported",
                                        "the gateway has no WebSocket; POST the request")
                 : http::error_response(405, "method_not_allowed", "/v1/responses takes POST, not GET");
  response.headers.emplace_back("Allow", "POST");
  call.respond(std::move(response));
}

}  // namespace

bool is_dry_run(const http::Request& request) {
  const std::string_view value = request.header("x-turnout-dry-run").value_or("false");
  if (value != "true" && value != "false") api::refuse("X-Turnout-Dry-Run", "must be true or false");
  return value == "true";
}

std::string upstream_path(const Operation& operation, const http::Request& request) {
  if (!operation.has_id()) return operation.path;
  std::string path;
  for (const std::string& segment : std::span(request.path).subspan(1)) {
    if (segment == "." || segment == "..") api::refuse("id", "is not an id");
    path.append("/").append(percent_encoded(segment, " /\\?#;"));
  }
  return path;
}

Gateway::Gateway(const Settings& given_settings, const std::vector<Key>& given_keys, Services& given_services,
                 prometheus::Registry& registry, const http::Log& log)
    : settings(given_settings),
      keys(given_keys),
      services(given_services),
      in_flight(settings.max_requests),
      refusals(registry, "turnout_gateway_refusals_total", "Requests sent to no upstream."),
      confined(registry, "turnout_gateway_confined_total", "Requests that were confined."),
      screened(registry, "turnout_gateway_screened_bytes_total", "Text that restrictions looked at."),
      pins(settings, services.store(), log),
      screen(settings, services, log),
      accounts(settings, services, registry),
      relay(settings, services.tracer(), registry, log),
      judge(settings, relay) {
  check_routers(settings, services, log);
}

std::shared_ptr<void> Gateway::admit(const std::string& caller) {
  if (in_flight.exchange(caller, 0, 1))
    return {this, [caller](Gateway* gateway) { gateway->in_flight.exchange(caller, 1, 0); }};
  throw api::Refusal(429, "overloaded", "",
                     fmt::format("this caller has its share of the gateway's {} requests; try again",
                                 settings.max_requests));
}

void Gateway::stop() {
  pins.stop();
  relay.stop();
}

std::vector<Endpoint> endpoints_of(Gateway* gateway) {
  std::vector<Endpoint> endpoints;
  const auto add = [&](const std::string& method, const std::string& pattern, const Handle& handle,
                       Access access = Access::kRouting, const http::Conventions& conventions = {}) {
    const auto checked = [gateway, pattern, handle, error = conventions.error](
                             http::Request request, const Author& author, const http::Respond& respond) {
      if (gateway == nullptr)
        return respond(error(404, "not_found",
                             "this server is no gateway; start it with --upstream, or configure one", ""));
      drop_our_keys(gateway->keys, request);
      Call call{*gateway, std::move(request), author.key, respond};
      call.trace = api::start_request_span(gateway->services.tracer(), call.request, pattern, call.respond);
      try {
        handle(call);
      } catch (const api::Refusal& refusal) {
        gateway->refusals.add({{"code", refusal.code}});
        call.respond(refusal.response(error));
      }
    };
    endpoints.push_back({method, pattern, access, checked, conventions});
  };
  for (const Protocol* protocol : protocols()) {
    for (const Operation& operation : protocol->operations) {
      using Kind = Operation::Kind;
      const bool is_find = operation.kind == Kind::kFindReply || operation.kind == Kind::kFindConversation;
      Handle handle = [protocol, &operation](Call& call) { handle_request(call, *protocol, operation); };
      if (is_find)
        handle = [protocol, &operation](const Call& call) { relay_to_holder(call, *protocol, operation); };
      if (operation.kind == Kind::kWebSocket) handle = decline_web_socket;
      add(operation.method, "/v1" + operation.path, handle, Access::kRouting, protocol->conventions);
      if (gateway == nullptr || is_find || operation.kind == Kind::kWebSocket) continue;
      endpoints.back().body_bytes = gateway->settings.body_bytes;
      endpoints.back().memory_per_byte = kMemoryPerRelayedByte;
    }
  }
  add("GET", "/v1/models", list_models);
  add("GET", "/v1/models/{model}", list_models);
  add("POST", "/v1/screen", screen_request, Access::kAdmin);
  add("GET", "/v1/screen/cleared", list_cleared, Access::kAdmin);
  add("POST", "/v1/screen/cleared", clear_matches, Access::kAdmin);
  add("DELETE", "/v1/screen/cleared/{fingerprint}", restore_match, Access::kAdmin);
  return endpoints;
}

}  // namespace turnout::serving::gateway
