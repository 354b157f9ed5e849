// GET /v1/models, in the shape of the protocol whose client asks.
#include <algorithm>

#include "base/json.h"
#include "serving/gateway/failover.h"
#include "serving/gateway/gateway.h"
#include "serving/gateway/upstream/headers.h"

namespace turnout::serving::gateway {
namespace {

constexpr std::chrono::seconds kModelsTimeout{5};

// Whether it speaks a protocol whose clients read this kind of list.
bool is_listed(const Upstream& upstream, const Protocol& asking) {
  return std::ranges::any_of(protocols(), [&](const Protocol* protocol) {
    return protocol->list_json == asking.list_json && upstream.apis.contains(protocol->api);
  });
}

// Lists all models, or shows the one that is `wanted`.
http::Response list_of(const Settings& settings, const Protocol& protocol, const Json& upstreams_own,
                       const std::string& wanted) {
  Json models = Json::array();
  std::set<std::string> names;
  const auto add = [&](const std::string& name, const std::string& owner, const Json& own = Json::object()) {
    if (!names.insert(name).second) return;
    models.push_back(protocol.model_json(name, owner));
    models.back().update(own);
  };
  add(settings.auto_name, "turnout");
  for (const Upstream& upstream : settings.upstreams) {
    if (!is_listed(upstream, protocol)) continue;
    for (const std::string& model : upstream.models) add(model, upstream.name);
  }
  for (const Json& model : upstreams_own) {
    if (model.contains("id") && model["id"].is_string())
      add(model["id"].get<std::string>(), settings.upstreams[0].name, model);
  }
  if (wanted.empty()) return {.body = dump_json(protocol.list_json(std::move(models)))};
  for (const Json& model : models) {
    if (model["id"] == wanted) return {.body = dump_json(model)};
  }
  return no_such_model(wanted).response(protocol.conventions.error);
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

}  // namespace

void list_models(const Call& call) {
  Gateway& gateway = call.gateway;
  const http::Request& request = call.request;
  const Settings& settings = gateway.settings;
  const Protocol* marked = marked_protocol(request);
  const Protocol& protocol = marked != nullptr ? *marked : openai_chat();
  const std::string wanted = request.path.size() > 2 ? request.path[2] : "";
  if (!settings.passes_any_model() || !is_listed(settings.upstreams[0], protocol))
    return call.respond(list_of(settings, protocol, {}, wanted));
  UpstreamRequest outgoing{.method = "GET",
                           .path = "/models",
                           .headers = unscreened_headers(settings, request),
                           .targets = {{{settings.upstreams[0].name, ""}, "named"}},
                           .query = protocol.models_query,
                           .route = "(models)",
                           .stop = request.watch_client(),
                           .timeout = kModelsTimeout,
                           .memory = request.memory,
                           .protocol = &protocol,
                           .trace = call.trace};
  outgoing.answer = [&settings, &protocol, respond = call.respond, wanted,
                     slot = gateway.admit(request.caller)](const Target& /*target*/,
                                                           const http::Response& reply) {
    respond(list_of(settings, protocol, models_in(reply), wanted));
  };
  gateway.relay.send(std::move(outgoing));
}

}  // namespace turnout::serving::gateway
