// Feedback that says how well a model answered, and its export as data for `turnout train`.
#include <thread>
#include <unordered_map>

#include "base/utf8.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"

namespace turnout::serving::api {
namespace {

bool may_have_answer(const LoggedDecision& decision) {
  return decision.gateway && (decision.gateway->shadow || !decision.gateway->upstream.empty());
}

ModelOutcome relayed_outcome(const LoggedDecision& decision) {
  if (!decision.answer) {
    throw Refusal(
        409, "no_answer", "id",
        "id: no model has answered that request; it was refused or failed, or its reply has not ended");
  }
  return {decision.answer->model, 0, decision.answer->cost, decision.gateway->probability};
}

// The caller has asked a model itself, and may have picked another than the router's.
ModelOutcome own_outcome(Body& body, const LoggedDecision& decision, const Snapshot& snapshot) {
  if (decision.own_routes || !snapshot.router.info().outcomes)
    refuse("id",
           "names a decision that chose no model; outcomes are for the gateway, or a router of outcomes");
  std::optional<std::string> model = body.string("model");
  if (model) check_route(snapshot, *model, "model");
  if (!model) model = decision.route;
  if (!model) refuse("model", "is missing; that decision named none, so say which one answered");
  return {*model, 0, std::nullopt, model == decision.route ? std::optional(1.0) : std::nullopt};
}

// The outcomes that are in force, as JSON Lines. Of several on one decision, the last holds.
class OutcomeExport final : public Lines {
 public:
  OutcomeExport(const Call& call, bool needs_text) : live_(call.router()), needs_text_(needs_text) {
    const std::int64_t since = parse_time(call.query("since"), "since").value_or(0);
    const std::int64_t until = parse_time(call.query("until"), "until").value_or(INT64_MAX);
    for_each_applied(live_, StoredChange::Kind::kOutcome, [&](const Entry& entry) {
      if (entry.time >= since && entry.time <= until) {
        last_on_[entry.change.decision] = end_ = entry.number;
      } else if (entry.time > until) {
        last_on_.erase(entry.change.decision);
      }
    });
  }

  // Entries are read again here, so an erasure meanwhile holds.
  std::string next() override {
    constexpr std::size_t kAtOnce = 16;
    std::string lines;
    while (after_ < end_ && lines.size() < kPageBytes) {
      const std::vector<EntryState> some = live_.history(after_, kAtOnce, EntryState::Status::kApplied);
      after_ = some.empty() ? end_ : some.back().entry.number;
      for (const EntryState& state : some) lines += line_of(state.entry);
    }
    return lines;
  }

  bool has_ended() const override { return after_ >= end_; }

 private:
  std::string line_of(const Entry& entry) const {
    const StoredChange& change = entry.change;
    const auto last = last_on_.find(change.decision);
    if (!change.outcome || last == last_on_.end() || last->second != entry.number) return "";
    const bool was_confined = change.route.has_value();
    if (was_confined || (needs_text_ && !change.request)) return "";
    OrderedJson json{{"id", change.decision}, {"time", json_time(entry.time)}};
    add_request(json, change.request);
    json.update(json_outcome(*change.outcome));
    return dump_json(json) + '\n';
  }

  const LiveRouter& live_;
  bool needs_text_;
  std::unordered_map<std::string, std::int64_t> last_on_;  // by decision
  std::int64_t after_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace

std::optional<double> score_in(Body& body) {
  const std::string_view given = body.one_of({"route", "score", "pass", "thumb"}, true);
  if (given == "pass") return body.flag("pass", false) ? 1 : 0;
  if (given != "thumb") return body.number("score", 0, 1);
  const std::string thumb = body.required_string("thumb");
  if (thumb != "up" && thumb != "down") refuse("thumb", "is '{}'; make it up or down", excerpt(thumb));
  return thumb == "up" ? 1 : 0;
}

// A client may have the end of a stream a moment before the gateway, or another replica, has logged it.
void await_answer(const Call& call, const std::string& id) {
  constexpr int kLooks = 50;
  for (int look = 0; look < kLooks; ++look) {
    const std::optional<LoggedDecision> decision = logged_decision(call, id);
    if (!decision || decision->answer || !may_have_answer(*decision)) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

ModelOutcome outcome_in(Body& body, double score, const LoggedDecision& decision, const Snapshot& snapshot) {
  constexpr double kMaxCost = 1e12;
  if (decision.gateway && body.string("model"))
    refuse("model", "cannot be given for a request of the gateway, which knows what answered it");
  ModelOutcome outcome = decision.gateway ? relayed_outcome(decision) : own_outcome(body, decision, snapshot);
  outcome.score = score;
  if (const std::optional<double> cost = body.number("cost", 0, kMaxCost)) outcome.cost = cost;
  return outcome;
}

http::Response export_outcomes(const Call& call) {
  call.allow_only({"since", "until", "rows"});
  const std::string rows = call.query("rows").value_or("with_text");
  if (rows != "with_text" && rows != "all")
    refuse("rows", "is '{}'; make it with_text or all", excerpt(rows));
  return json_lines(call.services, std::make_shared<OutcomeExport>(call, rows != "all"));
}

}  // namespace turnout::serving::api
