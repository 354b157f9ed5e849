// What each endpoint does. A handler returns or throws; endpoints.cpp picks its thread and responds.
#pragma once

#include <span>

#include "serving/api/call.h"

namespace turnout::serving::api {

// What to route, and how to turn the decisions into a response.
struct RouteQuery {
  LiveRouter& live;
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<Request> requests{};
  RouteOptions options{};  // the caller's, without the routes that are switched off
  std::function<http::Response(std::span<const Decision>, std::span<const std::string> ids)> answer{};
  std::optional<std::vector<RequestRoute>> routes{};  // as in RouteJob
};

// These must not block.
RouteQuery parse_route(const Call& call);    // route.cpp
RouteQuery parse_predict(const Call& call);  // classifiers.cpp
RouteQuery parse_classify(const Call& call);
http::Response tei_error(const Refusal& refusal);
// Queues the query, and calls `done` once with a function that returns the response or throws. Returns false
// if the queue is full.
using Outcome = std::function<http::Response()>;
bool submit_query(const Call& call, RouteQuery query, std::function<void(const Outcome&)> done);

http::Response list_routers(const Call& call);  // listings.cpp

// The rest may block.

// listings.cpp
http::Response list_routes(const Call& call);
http::Response list_examples(const Call& call);
http::Response list_changes(const Call& call);

// classifiers.cpp
http::Response show_classifier(const Call& call);

// changes.cpp
http::Response give_feedback(const Call& call);
http::Response label_sampled(const Call& call);
http::Response add_example(const Call& call);
http::Response remove_example(const Call& call);
http::Response put_route(const Call& call);
http::Response change_route(const Call& call, StoredChange::Kind kind);   // removes it, or switches it
http::Response change_entry(const Call& call, StoredChange::Kind kind);   // approves or undoes it
http::Response change_router(const Call& call, StoredChange::Kind kind);  // freezes or thaws it
http::Response undo_by_key(const Call& call);
http::Response roll_back(const Call& call);
http::Response reload(const Call& call);
http::Response start_refit(const Call& call);

// erasing.cpp
http::Response erase_text(const Call& call);

// decisions.cpp
http::Response list_decisions(const Call& call);
http::Response show_decision(const Call& call);
http::Response dismiss_decision(const Call& call);
http::Response export_decisions(const Call& call);
std::optional<LoggedDecision> logged_decision(const Call& call, const std::string& id);
// Throws a 404 unless the decision is in the log, and of that router if one is named.
LoggedDecision find_decision(const Call& call, const std::string& id,
                             const std::optional<std::string>& router);
// Calls `visit` with each entry of that kind that is in force, oldest first.
void for_each_applied(const LiveRouter& live, StoredChange::Kind kind,
                      const std::function<void(const Entry&)>& visit);
// An export, a page at a time.
class Lines {
 public:
  virtual ~Lines() = default;
  virtual std::string next() = 0;  // empty only at the end
  virtual bool has_ended() const = 0;
};
http::Response json_lines(Services& services, const std::shared_ptr<Lines>& lines);

// outcomes.cpp
std::optional<double> score_in(Body& body);  // none unless the feedback is an outcome
// Waits a little if the gateway has relayed that request, and has not logged the end of its reply.
void await_answer(const Call& call, const std::string& id);
ModelOutcome outcome_in(Body& body, double score, const LoggedDecision& decision, const Snapshot& snapshot);
http::Response export_outcomes(const Call& call);

// spend.cpp
http::Response show_spend(const Call& call);

// sample.cpp
http::Response list_sample(const Call& call);
http::Response skip_sampled(const Call& call);  // or, with DELETE, puts it back
http::Response show_live_error(const Call& call);
// The decision that the path names. Throws a 404 unless it is in the uniform sample.
LoggedDecision find_sampled(const Call& call, Body& body);

// stats.cpp
http::Response show_stats(const Call& call);

}  // namespace turnout::serving::api
