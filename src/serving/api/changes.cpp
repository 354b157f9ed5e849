// The calls that change a router.
#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/text/recipe.h"
#include "serving/api/example_index.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"
#include "serving/live/eraser.h"

namespace turnout::serving::api {
namespace {

using Kind = StoredChange::Kind;

// The labels that mean "no route" in data files. A route of such a name would be lost on export.
bool means_no_route(std::string_view name) {
  return name == kNoRouteLabel || name == "oos" || name == "nlu_fallback";
}

// Examples are limited in size because the log is kept in memory and never compacted. A router reads far less
// anyway.
void check_size(const StoredChange& change) {
  constexpr std::size_t kMaxBytes = 64 << 10;
  const auto check = [](const Request& request) {
    std::size_t bytes = 0;
    for (const Message& message : request.messages) bytes += sizeof message + message.content.size();
    if (bytes > kMaxBytes) {
      throw Refusal(413, "example_too_long", "text",
                    "an example may take 64 KiB; send the part that matters, or the last turns");
    }
  };
  if (change.request) check(*change.request);
  std::ranges::for_each(change.examples, check);
}

EntryState submit(const Call& call, LiveRouter& live, const StoredChange& change, bool trusted) {
  check_size(change);
  EntryState state;
  try {
    state = live.submit(change, {call.author.key, trusted});
  } catch (const TooManyWaiting& error) {
    throw Refusal(429, "too_many_waiting", "", error.what());
  }
  call.services.count_change(live.options().name, std::string(name_of(state.entry.change.kind)));
  return state;
}

// Submits a change from an endpoint that only admins reach. Their changes never wait for approval.
http::Response apply(const Call& call, LiveRouter& live, const StoredChange& change) {
  return ok(json_entry(submit(call, live, change, true)));
}

std::string filled(std::string text, std::string_view field) {
  if (trim(text).empty()) refuse(field, "is blank");
  return text;
}

std::optional<Request> request_in(Body& body, bool may_lack) {
  const std::string_view given = body.one_of({"text", "messages"}, may_lack);
  if (given.empty()) return std::nullopt;
  return given == "text" ? Request(filled(body.required_string("text"), "text")) : body.messages();
}

// Leaving "route" out is not the same as null: a slip must not teach that a text belongs nowhere.
std::optional<std::string> route_in(Body& body, const Snapshot& snapshot) {
  if (snapshot.router.info().outcomes)
    refuse("route", "is not for a router of outcomes; send a score, a pass or a thumb as feedback");
  if (body.is_null("route")) return std::nullopt;
  std::optional<std::string> route = body.string("route");
  if (!route) refuse("route", "is missing; name the right route, or write null for none");
  if (means_no_route(*route) && !has_route(snapshot, *route)) return std::nullopt;
  check_route(snapshot, *route, "route");
  return route;
}

// Submits feedback from a caller who may not read its text. The reasons for a refusal may quote the text, so
// they are hidden too.
EntryState submit_unseen(const Call& call, LiveRouter& live, const StoredChange& change) {
  try {
    EntryState state = submit(call, live, change, false);
    state.entry.change.request.reset();
    state.reason.clear();
    return state;
  } catch (const Refusal&) {
    throw;
  } catch (const StoreError&) {
    throw;
  } catch (const StateConflict&) {
    if (live.snapshot()->frozen)
      fail<StateConflict>("learning is frozen; try again once the router has been thawed");
    fail<StateConflict>("the router cannot take this feedback now; send it with the text to see why");
  } catch (const Error&) {
    fail("the router cannot take this feedback; send it with the text to see why");
  }
}

std::optional<EntryState> entry_numbered(const LiveRouter& live, std::int64_t number) {
  std::vector<EntryState> found = live.history(std::max<std::int64_t>(number - 1, 0), 1, std::nullopt);
  if (found.empty() || found.front().entry.number != number) return std::nullopt;
  return std::move(found.front());
}

// A decision leaves the review list only while feedback on it counts, so that a key whose feedback waits
// cannot empty the list. This follows an approval or an undo back to the feedback that it bears on.
void update_review_list(Store& store, const LiveRouter& live, std::optional<EntryState> state) try {
  const auto is_about_one_entry = [](const StoredChange& change) {
    return (change.kind == Kind::kApprove || change.kind == Kind::kUndo) && change.entries.size() == 1;
  };
  while (state && is_about_one_entry(state->entry.change))
    state = entry_numbered(live, state->entry.change.entries[0]);
  if (state && state->entry.change.kind == Kind::kExample && !state->entry.change.decision.empty())
    store.mark_reviewed(state->entry.change.decision, state->status == EntryState::Status::kApplied);
} catch (const StoreError&) {
  return;  // the change is durable by now, and must be acknowledged
}

// A routing key is not shown a text that it did not send.
EntryState submit_feedback(const Call& call, LiveRouter& live, const StoredChange& change,
                           bool is_stored_text) {
  if (is_stored_text && !call.is_admin()) return submit_unseen(call, live, change);
  // Without keys every caller is an admin, but anyone may be sending this, so it still needs approval.
  return submit(call, live, change, call.is_admin() && !call.author.key.empty());
}

http::Response give_outcome(const Call& call, Body& body, double score) {
  body.allow_only({"id", "text", "messages", "score", "pass", "thumb", "model", "cost"});
  const std::optional<std::string> router = call.router_name(body);
  StoredChange change{
      .kind = Kind::kOutcome, .request = request_in(body, true), .decision = body.required_string("id")};
  await_answer(call, change.decision);
  const Eraser::Pause no_erasing = call.services.eraser().pause();
  LoggedDecision decision = find_decision(call, change.decision, router);
  LiveRouter& live = call.router_named(decision.router);
  change.outcome = outcome_in(body, score, decision, *live.snapshot());
  const bool is_stored_text = !change.request;
  if (is_stored_text) change.request = std::move(decision.request);
  // A client sends the text with all its feedback, and need not know that this one is private.
  if (decision.gateway && !decision.gateway->matches.empty()) {
    change.request.reset();
    change.route = decision.gateway->matches.front().restriction;
    change.outcome->probability.reset();
  }
  return ok(json_entry(submit_feedback(call, live, change, is_stored_text)));
}

}  // namespace

http::Response give_feedback(const Call& call) {
  Body body(call.request.body);
  call.allow_only({});
  if (const std::optional<double> score = score_in(body)) return give_outcome(call, body, *score);
  body.allow_only({"id", "text", "messages", "route", "score", "pass", "thumb"});
  std::optional<std::string> router = call.router_name(body);
  const std::optional<std::string> id = body.string("id");
  StoredChange change{.request = request_in(body, true), .decision = id.value_or("")};
  if (!id && !change.request) refuse("id", "is missing; send a decision's id, or a text or messages");

  const bool is_stored_text = !change.request;
  const std::optional<Eraser::Pause> no_erasing =
      is_stored_text ? std::optional(call.services.eraser().pause()) : std::nullopt;
  if (id) {
    LoggedDecision decision = find_decision(call, *id, router);
    // That none of a request's own routes fits, or which does, says nothing of the router's other routes.
    if (decision.own_routes) {
      throw Refusal(
          400, "own_routes", "id",
          "id: that decision was among its request's own routes; to teach the router, send the text alone");
    }
    router = std::move(decision.router);
    if (is_stored_text) change.request = std::move(decision.request);
  }
  LiveRouter& live = call.router_named(router);
  change.route = route_in(body, *live.snapshot());
  if (!change.request) {
    throw Refusal(
        400, "text_required", "text",
        "text: that decision's text was not kept; send it as text or messages, together with the id");
  }
  change.request->current_route.reset();

  const EntryState state = submit_feedback(call, live, change, is_stored_text);
  if (state.status == EntryState::Status::kApplied) update_review_list(call.services.store(), live, state);
  return ok(json_entry(state));
}

http::Response label_sampled(const Call& call) {
  Body body(call.request.body);
  body.allow_only({"route"});
  const Eraser::Pause no_erasing = call.services.eraser().pause();
  LoggedDecision decision = find_sampled(call, body);
  if (!decision.request)
    fail<StateConflict>("that request's text was erased or not kept; label the next one");
  LiveRouter& live = call.router_named(decision.router);
  const StoredChange change{
      .request = std::move(decision.request),
      .route = route_in(body, *live.snapshot()),
      .decision = decision.id,
      .served = Served{decision.route, decision.time, decision.version, *decision.sampled_fit}};
  const EntryState state = submit(call, live, change, true);
  if (state.status == EntryState::Status::kApplied) update_review_list(call.services.store(), live, state);
  return ok(json_entry(state));
}

http::Response add_example(const Call& call) {
  Body body(call.request.body);
  LiveRouter& live = call.router(body, {"text", "messages", "route"});
  return apply(call, live, {.request = request_in(body, false), .route = route_in(body, *live.snapshot())});
}

http::Response remove_example(const Call& call) {
  const std::int64_t id = call.path_number("id");
  call.allow_only({"text"});
  const Eraser::Pause no_erasing = call.services.eraser().pause();
  LiveRouter& live = call.router();
  const std::shared_ptr<const Snapshot> snapshot = live.snapshot();
  const std::shared_ptr<const ExampleIndex> index = call.indexes->of(live, snapshot);
  const std::span<const ExampleIndex::Row> rows = index->from(id);
  if (rows.empty() || rows.front().id != id)
    not_found("example_not_found", "id", "the router has no example {}; /v1/examples lists them", id);
  if (rows.front().is_id_reused && !call.query("text")) {
    fail<StateConflict>(
        "the id {} has named another example, before an undo or a reload; add the start of the text as "
        "?text=",
        id);
  }
  Request request = example_of(*snapshot, rows.front()).request;
  if (!routing::text_of(request).starts_with(call.query("text").value_or("")))
    fail<StateConflict>("example {} now has another text, after an undo or a reload; list the examples again",
                        id);
  return apply(call, live, {.kind = Kind::kRemoveExample, .request = std::move(request)});
}

http::Response put_route(const Call& call) {
  Body body(call.request.body);
  LiveRouter& live =
      call.router(body, {"description", "examples", "parent", "target", "metadata", "min_confidence"});
  const std::string& name = call.path_parameter();
  if (!has_route(*live.snapshot(), name)) {
    if (means_no_route(name)) refuse("route", "'{}' stands for no route; choose another name", name);
    if (name.empty() || trim(name) != name || printable(name) != name)
      refuse("route",
             "'{}' is not a name; write UTF-8 with no control characters, and no space at either end",
             excerpt(name));
  }
  StoredChange change{.kind = Kind::kRoute,
                      .details = {.name = name,
                                  .description = body.string("description").value_or(""),
                                  .min_confidence = body.number("min_confidence", 0, 1),
                                  .parent = body.string("parent").value_or(""),
                                  .target = body.string("target").value_or(""),
                                  .metadata = body.object("metadata")}};
  for (std::string& text : body.strings("examples", call.services.max_texts(), true))
    change.examples.emplace_back(
        filled(std::move(text), fmt::format("examples[{}]", change.examples.size())));
  return apply(call, live, change);
}

http::Response change_route(const Call& call, Kind kind) {
  LiveRouter& live = call.router_alone();
  if (!has_route(*live.snapshot(), call.path_parameter())) live.catch_up();  // switching skips this at first
  check_route(*live.snapshot(), call.path_parameter(), "route");
  return apply(call, live, {.kind = kind, .route = call.path_parameter()});
}

http::Response change_entry(const Call& call, Kind kind) {
  const std::int64_t number = call.path_number("number");
  LiveRouter& live = call.router_alone();
  if (!entry_numbered(live, number))
    not_found("change_not_found", "number", "the router has no change {}; /v1/changes lists them", number);
  const EntryState state = submit(call, live, {.kind = kind, .entries = {number}}, true);
  update_review_list(call.services.store(), live, state);
  return ok(json_entry(state));
}

http::Response change_router(const Call& call, Kind kind) {
  return apply(call, call.router_alone(), {.kind = kind});
}

http::Response undo_by_key(const Call& call) {
  Body body(call.request.body);
  LiveRouter& live = call.router(body, {"key", "since", "until"});
  const std::string key = body.required_string("key");
  const std::int64_t since = parse_time(body.string("since"), "since").value_or(0);
  const std::int64_t until = parse_time(body.string("until"), "until").value_or(INT64_MAX);
  const EntryState state = live.undo_by_key(key, since, until, {call.author.key, true});
  call.services.count_change(live.options().name, std::string(name_of(Kind::kUndo)));
  return ok(json_entry(state));
}

http::Response roll_back(const Call& call) {
  Body body(call.request.body);
  LiveRouter& live = call.router(body, {"version"});
  const StoredChange change{.kind = Kind::kRollBack, .version = body.required_string("version")};
  try {
    return apply(call, live, change);
  } catch (const UsageError& error) {
    throw Refusal(404, "version_not_found", "version", error.what());
  }
}

http::Response reload(const Call& call) {
  return ok(json_attempt(call.router_alone().reload()));
}

http::Response start_refit(const Call& call) {
  LiveRouter& live = call.router_alone();
  if (!live.start_refit()) fail<StateConflict>("a refit is running; /v1/routers shows when it has ended");
  return {202, dump_json(json_attempt(live.last_refit()))};
}

}  // namespace turnout::serving::api
