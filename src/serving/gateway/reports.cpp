#include "serving/gateway/reports.h"

#include "base/json.h"
#include "serving/gateway/places.h"
#include "serving/gateway/routers.h"
#include "serving/gateway/upstream/headers.h"
#include "serving/gateway/upstream_body.h"

namespace turnout::serving::gateway {
namespace {

std::vector<RestrictionMatch> matches_of(const RequestState& state) {
  Findings findings = state.findings;
  if (state.context.has_unknown_past)
    findings.add(state.settings, ~Confinement{0}, {"", "conversation", "", "", 0, 0, 1, ""});
  return findings.for_log();
}

OrderedJson json_decision(const RequestState& state) {
  const Decision& decision = *state.decision;
  const auto json_candidate = [](const Candidate& one) {
    return OrderedJson{{"route", one.route}, {"probability", one.probability}};
  };
  return {{"text",
           what_was_read(*state.snapshot, state.chat.conversation, Basis::kLastTurn).messages.back().content},
          {"route", decision.route},
          {"verdict", to_string(decision.verdict)},
          {"certainty", decision.certainty},
          {"basis", to_string(decision.basis)},
          {"candidates", json_array(decision.candidates, json_candidate)}};
}

OrderedJson json_target(const RequestState& state, const Target& target) {
  const BodyChanges changes = changes_for(state, state.as_sent(), target);
  return {{"upstream", target.to.upstream},
          {"model", target.to.model},
          {"reason", target.only_after == Setback::kTooLong ? "too_long" : target.reason},
          {"parameters",
           changes.parameters.empty() ? OrderedJson::object() : OrderedJson::parse(changes.parameters)},
          {"dropped_thoughts", changes.thoughts.size()}};
}

}  // namespace

HeaderLines decision_headers(const RequestState& state) {
  const RoutingContext& context = state.context;
  const std::optional<Decision>& decision = state.decision;
  const bool is_logged = (decision || state.settings.shadow) && state.operation.has_answer();
  HeaderLines lines;
  if (state.settings.shadow) lines.emplace_back("X-Turnout-Shadow", "true");
  if (is_logged) lines.emplace_back("X-Turnout-Decision", state.id);
  if (context.confinement != 0)
    lines.emplace_back("X-Turnout-Confined", percent_encoded(names_of(state.settings, context.confinement)));
  if (!context.ruling.rules.empty())
    lines.emplace_back("X-Turnout-Rule", percent_encoded(context.ruling.names()));
  if (context.route != nullptr) lines.emplace_back("X-Turnout-Route", percent_encoded(context.route->name));
  if (state.tools)
    lines.emplace_back("X-Turnout-Tools-Dropped", std::to_string(state.tools->dropped().size()));
  if (!decision) return lines;
  lines.emplace_back("X-Turnout-Verdict", to_string(decision->verdict));
  lines.emplace_back("X-Turnout-Certainty", fmt::format("{:.3f}", decision->certainty));
  lines.emplace_back("X-Turnout-Confidence", fmt::format("{:.3f}", decision->confidence));
  if (decision->declined) lines.emplace_back("X-Turnout-Declined", percent_encoded(*decision->declined));
  return lines;
}

// A rule's route is not logged as the decision's, since the router is measured and corrected by that.
LoggedDecision logged_decision(const RequestState& state, const Target& target, const Retention& retention) {
  const Settings& settings = state.settings;
  const RoutingContext& context = state.context;
  const Decision& decision = *state.decision;
  // Neither a stand-in nor a conversation's own model was drawn.
  const bool was_drawn = context.chooses_models && !settings.shadow &&
                         target.reason == (context.explored != nullptr ? "explore" : "route");
  std::optional<Request> kept;
  if ((settings.logs_texts || retention.texts == KeptTexts::kAll) && !state.is_private())
    kept = what_was_read(*state.snapshot, state.chat.conversation, decision.basis);
  return {.id = state.id,
          .request_id =
              percent_encoded(state.request.header("x-request-id").value_or("").substr(0, kRequestIdBytes)),
          .time = record_time(),
          .router = settings.router,
          .version = state.snapshot->version,
          .request = std::move(kept),
          .route = context.is_judged ? state.judges_route : decision.route,
          .verdict = context.is_judged ? Verdict::kRouted : decision.verdict,
          .confidence = decision.confidence,
          .in_scope = decision.in_scope,
          .candidates = decision.candidates,
          .gateway = Relayed{target.to.upstream, target.to.model, target.reason, settings.shadow,
                             matches_of(state), was_drawn ? std::optional(state.probability) : std::nullopt},
          .certainty = decision.certainty,
          .declined = decision.declined,
          .doubt = context.is_judged ? std::nullopt : decision.doubt,
          .sampled_fit = is_drawn(retention) ? std::optional(state.snapshot->fit) : std::nullopt};
}

void describe_decision(const RequestState& state, const Target& target, tracing::Span& span) {
  if (!span.is_recording()) return;
  const RoutingContext& context = state.context;
  span.set("turnout.reason", target.reason);
  target.to.upstream.empty() ? span.fail(target.reason) : span.set("turnout.upstream", target.to.upstream);
  if (!target.to.model.empty()) span.set("turnout.model", target.to.model);
  if (!context.ruling.rules.empty()) span.set("turnout.rule", context.ruling.names());
  if (context.route != nullptr) span.set("turnout.route", context.route->name);
  if (context.confinement != 0)
    span.set("turnout.restriction", names_of(state.settings, context.confinement));
  if (!state.decision) return;
  span.set("turnout.router", state.settings.router);
  span.set("turnout.router.version", state.decision->router_version);
  if (state.operation.has_answer()) span.set("turnout.decision.id", state.id);
  span.set("turnout.verdict", to_string(state.decision->verdict));
  span.set("turnout.confidence", shortest_double(state.decision->confidence));
}

std::string explanation(const RequestState& state, std::span<const Target> targets,
                        const api::Refusal* refusal) {
  const RoutingContext& context = state.context;
  // Scores and fingerprints are for admins.
  const auto json_cause = [](const RestrictionMatch& match) {
    return OrderedJson{{"restriction", match.restriction},
                       {"cause", match.cause},
                       {"detail", match.detail},
                       {"part", match.part}};
  };
  const auto json_place = [](const Affinity& held) {
    return OrderedJson{{"upstream", held.to.upstream}, {"model", held.to.model}, {"route", held.route}};
  };
  const auto name_of_tool = [](const OptionalTool* tool) { return tool->route.name; };
  OrderedJson json{
      {"protocol", name_of(state.protocol.api)},
      {"model", state.chat.model},
      {"tokens", context.tokens},
      {"images", context.has_images},
      {"tools", context.has_tools},
      {"new_turn", context.is_new_turn},
      {"conversation", json_or_null(context.affinity, json_place)},
      {"matches", json_array(matches_of(state), json_cause)},
      {"rules", json_array(context.ruling.rules, &Rule::name)},
      {"decision", state.decision ? json_decision(state) : OrderedJson()},
      {"route", context.route != nullptr ? OrderedJson(context.route->name) : OrderedJson()},
      {"dropped_tools",
       state.tools ? json_array(state.tools->dropped(), name_of_tool) : OrderedJson::array()},
      {"targets", json_array(targets, [&](const Target& target) { return json_target(state, target); })},
      {"refusal", nullptr}};
  if (refusal != nullptr)
    json["refusal"] = {{"status", refusal->status}, {"code", refusal->code}, {"message", refusal->what()}};
  return dump_json(json);
}

}  // namespace turnout::serving::gateway
