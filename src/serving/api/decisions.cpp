// Reading the decision log.
#include <thread>
#include <unordered_map>

#include "base/utf8.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"

namespace turnout::serving::api {
namespace {

constexpr std::size_t kPageRows = 500;

DecisionQuery query_by_time(const Call& call) {
  return {.router = call.router().options().name,
          .since = parse_time(call.query("since"), "since").value_or(0),
          .until = parse_time(call.query("until"), "until").value_or(INT64_MAX)};
}

std::optional<Verdict> wanted_verdict(const Call& call) {
  const std::optional<std::string> name = call.query("verdict");
  if (!name) return std::nullopt;
  for (const Verdict verdict : {Verdict::kRouted, Verdict::kAmbiguous, Verdict::kOutOfScope}) {
    if (to_string(verdict) == *name) return verdict;
  }
  refuse("verdict", "is '{}'; make it routed, ambiguous or out_of_scope", excerpt(*name));
}

enum class Rows { kWithText, kLabelled, kSample, kAll };

Rows wanted_rows(const Call& call) {
  const std::string name = call.query("rows").value_or("with_text");
  if (name == "with_text") return Rows::kWithText;
  if (name == "labelled") return Rows::kLabelled;
  if (name == "sample") return Rows::kSample;
  if (name != "all") refuse("rows", "is '{}'; make it with_text, labelled, sample or all", excerpt(name));
  return Rows::kAll;
}

// The log as JSON Lines, a page at a time. Readers take a `label` for the truth, so only feedback gives one.
class Export final : public Lines {
 public:
  Export(Store& store, DecisionQuery query, Rows wanted, const LiveRouter& live)
      : store_(store), query_(std::move(query)), wanted_(wanted) {
    // The export must end, however fast decisions come.
    query_.until = std::min(query_.until, record_time() + 1);
    query_.limit = kPageRows;
    for_each_applied(live, StoredChange::Kind::kExample, [this](const Entry& entry) {
      if (entry.change.request) labels_[request_key(*entry.change.request)] = entry.change.route;
      if (entry.change.served) drawn_.insert(entry.change.decision);
    });
  }

  std::string next() override {
    std::string lines;
    while (lines.empty() && !has_ended_) {
      const std::vector<LoggedDecision> rows = store_.decisions(query_);
      has_ended_ = rows.size() < kPageRows;
      for (const LoggedDecision& row : rows) {
        if (lines.size() >= kPageBytes) {
          has_ended_ = false;
          break;
        }
        query_.after = row.position;
        lines += line_of(row);
      }
    }
    return lines;
  }

  bool has_ended() const override { return has_ended_; }

 private:
  // Returns an empty string if the row is not wanted.
  std::string line_of(const LoggedDecision& row) const {
    // Without the request's own routes, which are not kept, no reader could repeat or judge such a decision.
    const bool is_usable = row.request && !row.own_routes;
    const auto label = is_usable ? labels_.find(request_key(*row.request)) : labels_.end();
    const bool has_label = label != labels_.end();
    const bool is_wanted = wanted_ == Rows::kAll || (is_usable && (wanted_ != Rows::kLabelled || has_label) &&
                                                     (wanted_ != Rows::kSample || row.sampled_fit));
    if (!is_wanted) return "";
    OrderedJson json = json_logged(row);
    if (has_label) json["label"] = label->second;
    // A sampled row that other feedback labelled was picked by somebody, so it is not marked.
    if (has_label && drawn_.contains(row.id)) json["drawn"] = "random";
    return dump_json(json) + '\n';
  }

  Store& store_;
  DecisionQuery query_;
  Rows wanted_;
  bool has_ended_ = false;
  std::unordered_map<std::int64_t, std::optional<std::string>> labels_;
  std::unordered_set<std::string> drawn_;  // the decisions that were labelled in the sample's queue
};

void deliver_next(Lines& rows, const http::Deliver& deliver) {
  std::string lines;
  bool failed = false;
  try {
    lines = rows.next();
  } catch (const std::exception&) {
    failed = true;
  }
  deliver(std::move(lines), failed);
}

}  // namespace

void for_each_applied(const LiveRouter& live, StoredChange::Kind kind,
                      const std::function<void(const Entry&)>& visit) {
  for (std::int64_t after = 0;;) {
    const std::vector<EntryState> states = live.history(after, kPageRows, EntryState::Status::kApplied);
    for (const EntryState& state : states) {
      if (state.entry.change.kind == kind) visit(state.entry);
    }
    if (states.size() < kPageRows) return;
    after = states.back().entry.number;
  }
}

// The replica that made a decision writes it a moment later, so one that is young is waited for.
std::optional<LoggedDecision> logged_decision(const Call& call, const std::string& id) {
  constexpr std::int64_t kMaxMilliseconds = 2000;
  constexpr std::chrono::milliseconds kBetweenLooks{20};
  Services& services = call.services;
  services.decision_log().flush();
  Store& store = services.store();
  const std::int64_t made = store.is_shared() && services.retention().logs ? time_of_id(id).value_or(0) : 0;
  const std::int64_t deadline = std::min(made, record_time()) + kMaxMilliseconds;
  for (;; std::this_thread::sleep_for(kBetweenLooks)) {
    std::optional<LoggedDecision> decision = store.decision(id);
    if (decision || record_time() > deadline) return decision;
  }
}

LoggedDecision find_decision(const Call& call, const std::string& id,
                             const std::optional<std::string>& router) {
  std::optional<LoggedDecision> decision = logged_decision(call, id);
  if (decision && (!router || decision->router == *router)) return *std::move(decision);
  const Retention& retention = call.services.retention();
  std::string why = "the decision log is switched off";
  if (decision) {
    why = "it is another router's";
  } else if (retention.logs) {
    why = fmt::format(
        "it may be another server's, older than {:g} days, pushed out of a full log or dropped under load",
        static_cast<double>(retention.age.count()) / 24);
  }
  not_found("decision_not_found", "id",
            "found no decision '{}': {}; feedback can give the text in place of an id", excerpt(id), why);
}

http::Response list_decisions(const Call& call) {
  call.allow_only({"verdict", "request_id", "since", "until", "review", "confined", "limit", "after"});
  const std::size_t limit = call.limit();
  DecisionQuery query = query_by_time(call);
  query.verdict = wanted_verdict(call);
  query.request_id = call.query("request_id").value_or("");
  query.for_review = call.flag("review");
  query.confined = call.flag("confined");
  query.newest_first = true;
  query.after = call.integer("after", 0, INT64_MAX, 0);
  query.limit = limit + 1;
  call.services.decision_log().flush();
  return page("decisions", call.services.store().decisions(query), limit, json_logged,
              [](const LoggedDecision& decision) { return decision.position; });
}

http::Response show_decision(const Call& call) {
  call.allow_only({});
  return ok(json_logged(find_decision(call, call.path_parameter(), call.query("router"))));
}

http::Response dismiss_decision(const Call& call) {
  Body body(call.request.body);
  call.allow_only({});
  body.allow_only({});
  LoggedDecision decision = find_decision(call, call.path_parameter(), call.router_name(body));
  call.services.store().mark_reviewed(decision.id);
  decision.reviewed = true;
  return ok(json_logged(decision));
}

http::Response export_decisions(const Call& call) {
  call.allow_only({"since", "until", "rows"});
  call.services.decision_log().flush();
  return json_lines(call.services, std::make_shared<Export>(call.services.store(), query_by_time(call),
                                                            wanted_rows(call), call.router()));
}

http::Response json_lines(Services& services, const std::shared_ptr<Lines>& lines) {
  http::Response response{.body = lines->next(), .content_type = "application/x-ndjson"};
  if (lines->has_ended()) return response;
  response.more = [&services, lines](const http::Deliver& deliver) {
    if (!services.run_blocking([lines, deliver] { deliver_next(*lines, deliver); })) deliver("", true);
  };
  return response;
}

}  // namespace turnout::serving::api
