#include "serving/gateway/gateway.h"

#include <algorithm>

#include "base/json.h"
#include "serving/gateway/affinity.h"
#include "serving/gateway/headers.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {
namespace {

using Handle = std::function<void(Call&)>;

constexpr std::chrono::seconds kModelsTimeout{5};
// This allows for the upstream's copy of a body too.
constexpr std::size_t kMemoryPerRelayedByte = 6;

// A request without a body is not screened, so under restrictions it keeps no header that may hold text.
std::map<std::string, std::string> unscreened(const Settings& settings, const http::Request& request) {
  std::map<std::string, std::string> headers = request.headers;
  if (!settings.restrictions.empty())
    std::erase_if(headers, [](const auto& line) { return may_hold_text(line.first); });
  return headers;
}

// Lists all models, or shows the one that is `wanted`.
http::Response list_of(const Settings& settings, const Json& upstreams_own, const std::string& wanted) {
  Json models = Json::array();
  const auto add = [&](const std::string& name, const std::string& owner) {
    if (std::ranges::any_of(models, [&](const Json& model) { return model["id"] == name; })) return;
    models.push_back({{"id", name}, {"object", "model"}, {"created", 0}, {"owned_by", owner}});
  };
  add(settings.auto_name, "turnout");
  for (const Upstream& upstream : settings.upstreams) {
    for (const std::string& model : upstream.models) add(model, upstream.name);
  }
  for (const Json& model : upstreams_own) {
    if (model.contains("id") && model["id"] != settings.auto_name) models.push_back(model);
  }
  if (wanted.empty()) return {.body = dump_json(Json{{"object", "list"}, {"data", std::move(models)}})};
  for (const Json& model : models) {
    if (model["id"] == wanted) return {.body = dump_json(model)};
  }
  return no_such_model(wanted).response();
}

// An upstream that cannot list its models may still serve them, so its failure is not ours.
Json models_in(const http::Response& response) {
  try {
    const Json list = parse_json(response.body, "the list of models");
    return response.status == 200 && list.contains("data") && list["data"].is_array() ? list["data"] : Json();
  } catch (const Error&) {
    return {};
  }
}

void list_models(const Call& call) {
  Gateway& gateway = call.gateway;
  const http::Request& request = call.request;
  const Settings& settings = gateway.settings;
  const std::string wanted = request.path.size() > 2 ? request.path[2] : "";
  if (!settings.passes_any_model()) return call.respond(list_of(settings, {}, wanted));
  gateway.relay.send(
      {.method = "GET",
       .path = "/models",
       .headers = unscreened(settings, request),
       .targets = {{{settings.upstreams[0].name, ""}, "named"}},
       .route = "(models)",
       .stop = request.watch_client(),
       .timeout = kModelsTimeout,
       .answer = [&settings, respond = call.respond, wanted, slot = gateway.admit(request.caller)](
                     const Target& /*target*/,
                     const http::Response& reply) { respond(list_of(settings, models_in(reply), wanted)); },
       .memory = request.memory});
}

// Reading, cancelling or deleting a stored reply goes to the upstream that holds it.
void relay_to_holder(const Call& call, const Protocol& protocol) {
  Gateway& gateway = call.gateway;
  const http::Request& request = call.request;
  const http::Respond& respond = call.respond;
  const std::string& id = request.path[2];
  if (id == "." || id == "..") api::refuse("response_id", "is not an id");
  UpstreamRequest outgoing{.method = request.method,
                           .path = protocol.path + "/" + percent_encoded(id, " /\\?#;"),
                           .headers = unscreened(gateway.settings, request),
                           .targets = {},
                           .route = "(responses)",
                           .stop = request.watch_client()};
  if (request.path.size() > 3) outgoing.path += "/" + request.path[3];
  outgoing.protocol = &protocol;
  outgoing.query = request.raw_query;
  outgoing.memory = request.memory;
  if (request.method == "POST") outgoing.body = [](const Target& /*target*/) { return std::string(); };
  outgoing.answer = [respond](const Target& /*target*/, http::Response reply) { respond(std::move(reply)); };
  outgoing.on_id = [slot = gateway.admit(request.caller)](const Target& /*target*/,
                                                          const ReplyReader::Id& /*id*/) {};
  gateway.pins.find({{response_key(id), true}}, [&gateway, outgoing, respond](Pins::Found found) mutable {
    const std::vector<Upstream>& upstreams = gateway.settings.upstreams;
    Destination holder = found.pins[0].value_or(Placement()).to;
    if (upstreams.size() == 1) holder.upstream = upstreams[0].name;
    if (holder.upstream.empty()) {
      const api::Refusal unknown(404, "response_not_found", "",
                                 "the gateway did not relay that response, or has forgotten it");
      return respond(
          (found.store_failed ? store_is_down() : unknown).response(outgoing.protocol->conventions.error));
    }
    outgoing.targets = {{holder, "previous_response"}};
    gateway.relay.send(std::move(outgoing));
  });
}

}  // namespace

Gateway::Gateway(const Settings& given_settings, const std::vector<Key>& given_keys, Services& given_services,
                 prometheus::Registry& registry, const http::Log& log)
    : settings(given_settings),
      keys(given_keys),
      services(given_services),
      in_flight(settings.max_requests),
      refusals(registry, "turnout_gateway_refusals_total", "Requests sent to no upstream."),
      confined(registry, "turnout_gateway_confined_total", "Requests that were confined."),
      pins(settings, services.store(), log),
      screen(settings, services, log),
      accounts(settings, services, registry),
      relay(settings, registry, log),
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
    const auto checked = [gateway, handle, error = conventions.error](
                             http::Request request, const Author& author, const http::Respond& respond) {
      if (gateway == nullptr)
        return respond(error(404, "not_found",
                             "this server is no gateway; start it with --upstream, or configure one", ""));
      drop_our_keys(gateway->keys, request);
      try {
        Call call{*gateway, std::move(request), author.key, respond};
        handle(call);
      } catch (const api::Refusal& refusal) {
        gateway->refusals.add({{"code", refusal.code}});
        respond(refusal.response(error));
      }
    };
    endpoints.push_back({method, pattern, access, checked, conventions});
  };
  for (const Protocol* protocol : protocols()) {
    const auto route = [protocol](Call& call) { handle_request(call, *protocol); };
    const auto follow = [protocol](const Call& call) { relay_to_holder(call, *protocol); };
    add("POST", "/v1" + protocol->path, route, Access::kRouting, protocol->conventions);
    if (gateway != nullptr) {
      endpoints.back().body_bytes = gateway->settings.body_bytes;
      endpoints.back().memory_per_byte = kMemoryPerRelayedByte;
    }
    for (const auto& [method, suffix] : protocol->stored_reply_calls)
      add(method, "/v1" + protocol->path + "/{id}" + suffix, follow, Access::kRouting, protocol->conventions);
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
