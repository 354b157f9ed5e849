// A router as a plain classifier: TEI's /predict and /info, and vLLM's /classify. Those servers ignore fields
// that they do not know, and so do these.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/utf8.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"

namespace turnout::serving::api {
namespace {

using Routes = std::vector<std::string>;

// The share of the probability that the routes get together, which makes the first one's its certainty.
// Clients act on the first class, so it is moved as far as it takes for that class to agree with the verdict.
float share_of_routes(const Decision& decision, float total) {
  constexpr float kMargin = 1.001F;
  if (decision.confidence <= 0) return 0;
  const float share = decision.certainty / decision.confidence;
  const float at_a_tie = 1 / (total + decision.confidence);
  return std::min(1.0F,
                  decision.route ? std::max(share, at_a_tie * kMargin) : std::min(share, at_a_tie / kMargin));
}

// Returns a probability for each route, and a last one for "none", which also gets the share of those that
// are switched off.
std::vector<float> class_probabilities(const Decision& decision, const RouterInfo& info) {
  const Routes& routes = info.routes;
  float total = 0;
  for (const Candidate& candidate : decision.candidates) total += candidate.probability;
  const float share = share_of_routes(decision, total);

  std::vector<float> classes(routes.size() + 1);
  for (const Candidate& candidate : decision.candidates)
    classes[std::ranges::lower_bound(routes, candidate.route) - routes.begin()] =
        share * candidate.probability;
  classes.back() = std::max(0.0F, 1 - share * total);
  return classes;
}

std::string_view label_of(const Routes& routes, std::size_t place) {
  return place < routes.size() ? std::string_view(routes[place]) : kNoRouteLabel;
}

// A raw score is the logarithm, so that a softmax gives the probabilities back.
float score_of(float probability, bool raw) {
  return raw ? std::log(std::max(probability, std::numeric_limits<float>::min())) : probability;
}

OrderedJson json_prediction(const Decision& decision, const RouterInfo& info, bool raw) {
  const std::vector<float> classes = class_probabilities(decision, info);
  std::vector<std::size_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t place) { return std::pair(-classes[place], place); });
  // Unlike a braced list, an object_t makes no temporary array for each member.
  return json_array(order, [&](std::size_t place) {
    return OrderedJson::object_t{{"score", score_of(classes[place], raw)},
                                 {"label", label_of(info.routes, place)}};
  });
}

OrderedJson json_classification(std::size_t index, const Decision& decision, const RouterInfo& info,
                                bool raw) {
  const std::vector<float> classes = class_probabilities(decision, info);
  return {{"index", index},
          {"label", label_of(info.routes, std::ranges::max_element(classes) - classes.begin())},
          {"probs", json_array(classes, [raw](float probability) { return score_of(probability, raw); })},
          {"num_classes", classes.size()}};
}

std::int64_t count_tokens(std::span<const Decision> decisions) {
  std::int64_t tokens = 0;
  for (const Decision& decision : decisions) tokens += decision.tokens;
  return tokens;
}

RouteQuery about_every_route(LiveRouter& live) {
  RouteQuery query{live, live.snapshot()};
  query.options.top_k = static_cast<int>(query.snapshot->router.info().routes.size());
  return query;
}

// With one router, a client may go on sending the name of the model that it replaces.
LiveRouter& router_for_model(const Call& call, Body& body) {
  const std::optional<std::string> model = body.string("model");
  const std::optional<std::string> name = call.router_name(body);
  if (name || !model || call.services.routers().size() == 1) return call.router_named(name);
  if (LiveRouter* live = call.find_router(*model)) return *live;
  not_found("model_not_found", "model", "there is no router named '{}'; /v1/routers lists them",
            excerpt(*model));
}

}  // namespace

RouteQuery parse_predict(const Call& call) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  Body body(call.request.body);
  RouteQuery query = about_every_route(call.router_named(call.router_name(body)));
  Body::Inputs inputs = body.inputs(call.services.max_texts());
  query.requests = std::move(inputs.requests);
  // Which part of a long text is read was settled when the router was trained.
  const std::string side = body.string("truncation_direction").value_or("right");
  if (side != "left" && side != "right" && side != "Left" && side != "Right")
    refuse("truncation_direction", "is '{}'; make it left or right", excerpt(side));

  query.answer = [snapshot = query.snapshot, start, is_batch = inputs.is_batch,
                  raw = body.flag("raw_scores", false), truncate = body.flag("truncate", true)](
                     std::span<const Decision> decisions, std::span<const std::string> /*ids*/) {
    const RouterInfo& info = snapshot->router.info();
    if (!truncate && std::ranges::any_of(decisions, &Decision::truncated))
      refuse("inputs", "has more than {} tokens; shorten it, or set truncate", info.max_tokens);
    const auto format = [&](const Decision& decision) { return json_prediction(decision, info, raw); };
    http::Response response = ok(is_batch ? json_array(decisions, format) : format(decisions.front()));
    const std::string took = std::to_string((Clock::now() - start) / std::chrono::milliseconds(1));
    response.headers = {{"x-compute-tokens", std::to_string(count_tokens(decisions))},
                        {"x-compute-time", took},
                        {"x-total-time", took}};
    return response;
  };
  return query;
}

http::Response show_classifier(const Call& call) {
  const LiveRouter& live = call.router();
  const std::shared_ptr<const Snapshot> snapshot = live.snapshot();
  const RouterInfo& info = snapshot->router.info();
  Json classes;
  for (std::size_t place = 0; place <= info.routes.size(); ++place) {
    classes["id2label"][std::to_string(place)] = label_of(info.routes, place);
    classes["label2id"][label_of(info.routes, place)] = place;
  }
  const Services& services = call.services;
  return {.body = dump_json(Json{{"model_id", live.options().name},
                                 {"model_sha", snapshot->version},
                                 {"model_dtype", info.precision == Precision::kInt8 ? "int8" : "float32"},
                                 {"model_type", {{"classifier", std::move(classes)}}},
                                 {"max_concurrent_requests", services.max_waiting_texts()},
                                 {"max_input_length", info.max_tokens},
                                 {"max_batch_tokens", services.max_texts() * info.max_tokens},
                                 {"max_batch_requests", nullptr},
                                 {"max_client_batch_size", services.max_texts()},
                                 {"auto_truncate", true},
                                 {"tokenization_workers", services.workers()},
                                 {"version", TURNOUT_VERSION},
                                 {"sha", nullptr},
                                 {"docker_label", nullptr}})};
}

http::Response tei_error(const Refusal& refusal) {
  const auto reply = [&](int status, std::string_view type) -> http::Response {
    return {status, dump_json(OrderedJson{{"error", refusal.what()}, {"error_type", type}})};
  };
  if (refusal.code == "empty") return reply(400, "Empty");
  if (refusal.code == "draining") return reply(503, "Unhealthy");
  if (refusal.status >= 500) return reply(424, "Backend");
  if (refusal.status != 429) return reply(refusal.status == 400 ? 422 : refusal.status, "Validation");
  http::Response busy = reply(429, "Overloaded");
  busy.headers.emplace_back("Retry-After", "1");
  return busy;
}

RouteQuery parse_classify(const Call& call) {
  Body body(call.request.body);
  RouteQuery query = about_every_route(router_for_model(call, body));
  if (body.one_of({"input", "messages"}) == "messages") {
    query.requests.push_back(body.messages());
  } else if (body.is_string("input")) {
    query.requests.emplace_back(body.required_string("input"));
  } else {
    // This refuses token ids, which are another tokenizer's.
    for (std::string& text : body.strings("input", call.services.max_texts()))
      query.requests.emplace_back(std::move(text));
  }

  query.answer = [snapshot = query.snapshot, model = query.live.options().name,
                  raw = !body.flag("use_activation", true)](std::span<const Decision> decisions,
                                                            std::span<const std::string> ids) {
    std::size_t index = 0;
    OrderedJson data = json_array(decisions, [&](const Decision& decision) {
      return json_classification(index++, decision, snapshot->router.info(), raw);
    });
    const std::int64_t tokens = count_tokens(decisions);
    return ok({{"id", "classify-" + ids.front()},
               {"object", "list"},
               {"created", record_time() / 1000},
               {"model", model},
               {"data", std::move(data)},
               {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}, {"completion_tokens", 0}}}});
  };
  return query;
}

}  // namespace turnout::serving::api
