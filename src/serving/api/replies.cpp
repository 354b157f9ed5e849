#include "serving/api/replies.h"
#include <algorithm>

#include "base/date.h"

namespace turnout::serving::api {

void add_request(OrderedJson& json, const std::optional<Request>& request) {
  json["text"] = nullptr;
  if (!request) return;
  const std::vector<Message>& messages = request->messages;
  const auto last = std::ranges::find(messages.rbegin(), messages.rend(), "user", &Message::role);
  json["text"] = last == messages.rend() ? "" : last->content;
  if (messages.size() == 1 && messages.front().role == "user") return;
  json["messages"] = json_array(messages, [](const Message& message) {
    return OrderedJson{{"role", message.role}, {"content", message.content}};
  });
}

OrderedJson json_time(std::int64_t time) {
  return time == 0 ? OrderedJson() : OrderedJson(format_time(time));
}

OrderedJson json_outcome(const ModelOutcome& outcome) {
  return {{"model", outcome.model},
          {"score", outcome.score},
          {"cost", outcome.cost},
          {"probability", outcome.probability}};
}

OrderedJson json_entry(const EntryState& state) {
  using enum StoredChange::Kind;
  const StoredChange& change = state.entry.change;
  OrderedJson json{{"number", state.entry.number},
                   {"time", format_time(state.entry.time)},
                   {"key", state.entry.key},
                   {"kind", name_of(change.kind)},
                   {"status", kStatusNames.at(static_cast<std::size_t>(state.status))},
                   {"reason", state.reason},
                   {"version", state.version}};
  add_request(json, change.request);
  json["route"] = change.kind == kRoute ? change.details.name : change.route;
  json["entries"] = change.entries;
  if (!change.decision.empty()) json["decision"] = change.decision;
  if (change.served) json["drawn"] = "random";
  if (change.outcome) json["outcome"] = json_outcome(*change.outcome);
  if (change.kind == kRollBack) json["back_to"] = change.version;
  if (change.kind == kRename)
    json["renamed"] = OrderedJson::object_t(change.renamed.begin(), change.renamed.end());
  return json;
}

OrderedJson json_routing(const std::optional<RoutingCounts>& counts) {
  if (!counts) return nullptr;
  return {{"examples", counts->examples},
          {"routed_right", counts->routed_right},
          {"routed_wrong", counts->routed_wrong},
          {"negatives", counts->negatives},
          {"negatives_routed", counts->negatives_routed}};
}

OrderedJson json_attempt(const Attempt& attempt) {
  return {{"outcome", name_of(attempt.outcome)},
          {"time", json_time(attempt.time)},
          {"message", attempt.message},
          {"before", attempt.before},
          {"after", attempt.after},
          {"routing_before", json_routing(attempt.routing_before)},
          {"routing_after", json_routing(attempt.routing_after)}};
}

OrderedJson json_match(const RestrictionMatch& match) {
  return {{"restriction", match.restriction},
          {"cause", match.cause},
          {"detail", match.detail},
          {"part", match.part},
          {"begin", match.begin},
          {"end", match.end},
          {"score", match.score},
          {"fingerprint", match.fingerprint}};
}

OrderedJson json_logged(const LoggedDecision& decision) {
  OrderedJson json{{"id", decision.id},
                   {"request_id", decision.request_id},
                   {"time", format_time(decision.time)},
                   {"router", decision.router},
                   {"version", decision.version}};
  add_request(json, decision.request);
  json["route"] = decision.route;
  json["verdict"] = to_string(decision.verdict);
  json["certainty"] = decision.certainty;
  json["confidence"] = decision.confidence;
  json["in_scope"] = decision.in_scope;
  json["candidates"] = json_array(decision.candidates, [](const Candidate& candidate) {
    OrderedJson item{{"route", candidate.route}, {"probability", candidate.probability}};
    if (candidate.quality) item["quality"] = *candidate.quality;
    if (candidate.cost) item["cost"] = *candidate.cost;
    return item;
  });
  if (decision.doubt) json["doubt"] = to_string(*decision.doubt);
  if (decision.declined) json["declined"] = *decision.declined;
  json["reviewed"] = decision.reviewed;
  if (decision.own_routes) json["own_routes"] = true;
  if (decision.sampled_fit) json["sample"] = {{"fit", *decision.sampled_fit}, {"skipped", decision.skipped}};
  if (const std::optional<Relayed>& relayed = decision.gateway) {
    json["gateway"] = {{"upstream", relayed->upstream},
                       {"model", relayed->model},
                       {"reason", relayed->reason},
                       {"shadow", relayed->shadow},
                       {"matches", json_array(relayed->matches, json_match)}};
    if (relayed->probability) json["gateway"]["probability"] = *relayed->probability;
  }
  if (const std::optional<Answer>& answer = decision.answer)
    json["answer"] = {{"model", answer->model}, {"cost", answer->cost}, {"estimated", answer->is_estimated}};
  return json;
}

}  // namespace turnout::serving::api
