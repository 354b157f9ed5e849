#include "serving/api/replies.h"
#include "base/date.h"

namespace turnout::serving::api {
namespace {

std::string json_message(const Message& message) {
  return fmt::format(R"({{"role":{},"content":{}}})", json_string(message.role),
                     json_string(message.content));
}

std::string json_candidate(const Candidate& candidate) {
  return fmt::format(R"({{"route":{},"probability":{}}})", json_string(candidate.route),
                     candidate.probability);
}

std::string json_match(const RestrictionMatch& match) {
  return fmt::format(
      R"({{"restriction":{},"cause":{},"detail":{},"part":{},"begin":{},"end":{},"score":{},"fingerprint":{}}})",
      json_string(match.restriction), json_string(match.cause), json_string(match.detail),
      json_string(match.part), match.begin, match.end, match.score, json_string(match.fingerprint));
}

std::string gateway_member(const std::optional<Relayed>& relayed) {
  if (!relayed) return "";
  return fmt::format(R"(,"gateway":{{"upstream":{},"model":{},"reason":{},"shadow":{},"matches":{}}})",
                     json_string(relayed->upstream), json_string(relayed->model),
                     json_string(relayed->reason), relayed->shadow, json_list(relayed->matches, json_match));
}

}  // namespace

std::string request_members(const std::optional<Request>& request) {
  if (!request) return R"("text":null)";
  std::string_view text;
  for (const Message& message : request->messages) {
    if (message.role == "user") text = message.content;
  }
  std::string members = R"("text":)" + json_string(text);
  if (request->messages.size() != 1 || request->messages.front().role != "user")
    members += R"(,"messages":)" + json_list(request->messages, json_message);
  return members;
}

std::string json_entry(const EntryState& state) {
  const StoredChange& change = state.entry.change;
  std::string json = fmt::format(
      R"({{"number":{},"time":"{}","key":{},"kind":"{}","status":"{}","reason":{},"version":{},{},"route":{},)"
      R"("entries":{})",
      state.entry.number, format_time(state.entry.time), json_string(state.entry.key), name_of(change.kind),
      kStatusNames.at(static_cast<std::size_t>(state.status)), json_string(state.reason),
      json_string(state.version), request_members(change.request),
      change.kind == StoredChange::Kind::kRoute ? json_string(change.details.name)
                                                : string_or_null(change.route),
      json_list(change.entries, [](std::int64_t number) { return std::to_string(number); }));
  if (!change.decision.empty()) json += R"(,"decision":)" + json_string(change.decision);
  if (change.kind == StoredChange::Kind::kRollBack) json += R"(,"back_to":)" + json_string(change.version);
  if (change.kind == StoredChange::Kind::kRename) {
    const auto member = [](const auto& names) {
      return json_string(names.first) + ':' + json_string(names.second);
    };
    json += fmt::format(R"(,"renamed":{{{}}})", joined(change.renamed, member));
  }
  return json + '}';
}

std::string json_attempt(const Attempt& attempt) {
  return fmt::format(
      R"({{"outcome":"{}","time":{},"message":{},"before":{},"after":{}}})", name_of(attempt.outcome),
      attempt.time == 0 ? "null" : json_string(format_time(attempt.time)), json_string(attempt.message),
      number_or_null(attempt.before), number_or_null(attempt.after));
}

std::string json_logged(const LoggedDecision& decision, std::string_view more) {
  return fmt::format(R"({{"id":{},"request_id":{},"time":"{}","router":{},"version":{},{},"route":{},)"
                     R"("verdict":"{}","confidence":{},"in_scope":{},"candidates":{},"reviewed":{}{}{}}})",
                     json_string(decision.id), json_string(decision.request_id), format_time(decision.time),
                     json_string(decision.router), json_string(decision.version),
                     request_members(decision.request), string_or_null(decision.route),
                     to_string(decision.verdict), decision.confidence, decision.in_scope,
                     json_list(decision.candidates, json_candidate), decision.reviewed,
                     gateway_member(decision.gateway), more);
}

}  // namespace turnout::serving::api
