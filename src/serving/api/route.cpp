// POST /v1/route, and the path of every query through the routing queue and into the log.
#include <algorithm>

#include "serving/api/handlers.h"
#include "serving/api/replies.h"

namespace turnout::serving::api {
namespace {

constexpr std::int64_t kMaxCandidates = 1'000'000;
// What an operator types into the console is not the users' traffic.
constexpr std::string_view kConsoleRequestId = "console";

std::vector<std::string> route_names(Body& body, std::string_view field, const Snapshot& snapshot) {
  std::vector<std::string> names = body.strings(field, SIZE_MAX);
  for (const std::string& name : names) check_route(snapshot, name, field);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  names.shrink_to_fit();
  return names;
}

// The lists of `options` are sorted.
bool leaves_a_route(const Snapshot& snapshot, const RouteOptions& options, bool switched_on) {
  const std::vector<std::string>& allowed =
      options.allow.empty() ? snapshot.router.info().routes : options.allow;
  return std::ranges::any_of(allowed, [&](const std::string& route) {
    return !std::ranges::binary_search(options.deny, route) &&
           !(switched_on && is_switched_off(snapshot, route));
  });
}

// The memory of its decisions and their JSON. A small body can ask for a great many candidates.
std::size_t bytes_of_answer(const RouteQuery& query) {
  constexpr std::size_t kOfDecision = 2048;
  constexpr std::size_t kOfCandidate = 256;
  constexpr std::size_t kOfExplanation = 16 << 10;
  const RouteOptions& options = query.options;
  const std::size_t routes =
      query.routes ? query.routes->size() : query.snapshot->router.info().routes.size();
  const std::size_t listed = std::min<std::size_t>(options.top_k, routes);
  const std::size_t of_candidate = kOfCandidate + (query.routes ? 2 * kMaxRouteNameBytes : 0);
  return query.requests.size() *
         (kOfDecision + listed * of_candidate + (options.explain ? kOfExplanation : 0));
}

// Empties the decision of a caller whose routes are all switched off. That is no fault of theirs, so it is no
// error.
void withdraw(Decision& decision) {
  Decision none{.route = std::nullopt,
                .in_scope = decision.in_scope,
                .candidates = {},
                .tokens = decision.tokens,
                .truncated = decision.truncated,
                .layers = decision.layers,
                .router_version = std::move(decision.router_version),
                .excluded = std::move(decision.excluded),
                .explanation = std::move(decision.explanation),
                .declined = std::move(decision.declined)};
  if (!none.excluded && !decision.candidates.empty()) none.excluded = decision.candidates.front().route;
  if (none.explanation) none.explanation->runner_up.reset();
  if (decision.intents) none.intents.emplace();
  decision = std::move(none);
}

// The query has been checked, so an Error here is that of an LLM which the router called.
[[noreturn]] void rethrow(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw Refusal(502, "routing_failed", "", error.what());
  }
}

// Call it before the response is sent, so that feedback which follows it finds the id.
// `common` has a `sampled_fit` if its decisions may be drawn.
void log_decisions(Services& services, const LoggedDecision& common, std::span<std::string> ids,
                   std::span<Request> requests, std::span<Decision> decisions) {
  const std::int64_t time = record_time();
  for (std::size_t i = 0; i < decisions.size(); ++i) {
    Decision& decision = decisions[i];
    services.decision_log().add(
        {.id = std::move(ids[i]),
         .request_id = common.request_id,
         .time = time,
         .router = common.router,
         .version = common.version,
         .request = std::move(requests[i]),
         .route = std::move(decision.route),
         .verdict = decision.verdict,
         .confidence = decision.confidence,
         .in_scope = decision.in_scope,
         .candidates = std::move(decision.candidates),
         .certainty = decision.certainty,
         .declined = std::move(decision.declined),
         .doubt = decision.doubt,
         .sampled_fit = is_drawn(services.retention()) ? common.sampled_fit : std::nullopt,
         .own_routes = common.own_routes});
  }
}

// Gives none unless the call is traced.
std::shared_ptr<tracing::Span> start_span(const Call& call, const RouteQuery& query) {
  if (!call.trace.is_sampled()) return nullptr;
  auto span = std::make_shared<tracing::Span>(
      call.services.tracer().start("route", tracing::Kind::kInternal, call.trace));
  span->set("turnout.router", query.live.options().name);
  span->set("turnout.router.version", query.snapshot->version);
  span->set("turnout.texts", query.requests.size());
  return span;
}

void end_span(tracing::Span& span, std::span<const Decision> decisions, std::span<const std::string> ids,
              bool has_own_routes) {
  if (decisions.size() == 1) {
    const Decision& decision = decisions[0];
    span.set("turnout.decision.id", ids[0]);
    span.set("turnout.verdict", to_string(decision.verdict));
    span.set("turnout.confidence", shortest_double(decision.confidence));
    // The names of a request's own routes are its text.
    if (decision.route && !has_own_routes) span.set("turnout.route", *decision.route);
  }
  span.end();
}

}  // namespace

bool submit_query(const Call& call, RouteQuery query, std::function<void(const Outcome&)> done) {
  if (!call.request.memory->grow_by(bytes_of_answer(query))) return false;
  const Snapshot& snapshot = *query.snapshot;
  const bool is_all_off = !leaves_a_route(snapshot, query.options, true);
  std::vector<std::string>& deny = query.options.deny;
  if (!is_all_off) deny.insert(deny.end(), snapshot.switched_off.begin(), snapshot.switched_off.end());

  const std::string& name = query.live.options().name;
  LoggedDecision common{.id = "", .request_id = call.request_id, .router = name, .version = snapshot.version};
  common.own_routes = query.routes.has_value();
  if (call.request_id != kConsoleRequestId && !common.own_routes) common.sampled_fit = snapshot.fit;
  auto finish = [&services = call.services, memory = call.request.memory, common = std::move(common),
                 is_all_off, span = start_span(call, query), answer = std::move(query.answer),
                 done = std::move(done)](std::vector<Request> requests, std::vector<Decision> decisions,
                                         const std::exception_ptr& failure) {
    done([&] {
      if (failure && span) span->fail("routing_failed");
      if (failure) rethrow(failure);
      if (is_all_off) std::ranges::for_each(decisions, withdraw);
      std::vector<std::string> ids(decisions.size());
      std::ranges::generate(ids, unique_id);
      if (span) end_span(*span, decisions, ids, common.own_routes);
      http::Response response = answer(decisions, ids);
      if (!memory->grow_to(response.body.size())) throw overloaded();
      if (services.retention().logs) log_decisions(services, common, ids, requests, decisions);
      return response;
    });
  };
  return call.services.route({name, std::move(query.snapshot), std::move(query.requests),
                              std::move(query.options), std::move(finish), false, call.caller,
                              std::move(query.routes)});
}

RouteQuery parse_route(const Call& call) {
  Body body(call.request.body);
  LiveRouter& live = call.router(body, {"text", "texts", "messages", "top_k", "explain", "multi", "allow",
                                        "deny", "current_route", "early_exit", "routes", "quality"});
  RouteQuery query{live, live.snapshot()};
  const Snapshot& snapshot = *query.snapshot;

  const std::string_view given = body.one_of({"text", "texts", "messages"});
  if (given == "text") query.requests.emplace_back(body.required_string("text"));
  if (given == "messages") query.requests.push_back(body.messages());
  for (std::string& text : body.strings("texts", call.services.max_texts()))
    query.requests.emplace_back(std::move(text));

  RouteOptions& options = query.options;
  options.top_k = static_cast<int>(body.integer("top_k", 1, kMaxCandidates).value_or(options.top_k));
  options.explain = body.flag("explain", false);
  options.multi = body.flag("multi", false);
  options.early_exit = body.flag("early_exit", true);
  // Own routes are a choice already.
  for (const std::string_view other : {"allow", "deny"}) body.one_of({"routes", other}, true);
  query.routes = body.routes(call.request);
  options.allow = route_names(body, "allow", snapshot);
  options.deny = route_names(body, "deny", snapshot);
  if (!leaves_a_route(snapshot, options, false)) refuse("deny", "leaves no route; deny fewer, or allow more");
  // The current route goes in the requests and not in the options, so that callers on different routes can
  // share a batch.
  if (const std::optional<std::string> current = body.string("current_route")) {
    if (!query.routes || std::ranges::count(*query.routes, *current, &RequestRoute::name) == 0)
      check_route(snapshot, *current, "current_route");
    for (Request& request : query.requests) request.current_route = current;
  }
  if (const std::optional<double> quality = body.number("quality", 0, 1)) {
    check_quality(snapshot, *quality, "quality");
    for (Request& request : query.requests) request.quality = quality;
  }
  if (options.explain && !call.is_admin())
    throw Refusal(403, "admin_key_required", "explain", "explain: shows stored examples; use an admin key");

  // This is the hot path, so the decisions' JSON is spliced and not parsed again.
  query.answer = [version = dump_json(Json(snapshot.version)), is_list = given == "texts"](
                     std::span<const Decision> decisions, std::span<const std::string> ids) {
    std::string json = is_list ? R"({"decisions":[)" : "";
    for (std::size_t i = 0; i < decisions.size(); ++i) {
      json.append(i == 0 ? "" : ",").append(R"({"id":")").append(ids[i]);
      json.append(R"(","version":)").append(version).append(",").append(to_json(decisions[i]), 1);
    }
    if (is_list) json += "]}";
    return http::Response{.body = std::move(json)};
  };
  return query;
}

}  // namespace turnout::serving::api
