// POST /v1/erase.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "routing/router/view.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"
#include "serving/live/eraser.h"

namespace turnout::serving::api {
namespace {

// More matches need a confirmation, since a common word occurs in much that nobody meant to erase.
constexpr std::int64_t kMaxUnconfirmed = 10;

OrderedJson json_counts(const Eraser::Found& found) {
  return {{"decisions", found.stored.decisions},
          {"entries", found.stored.entries},
          {"examples_in_files", found.in_files}};
}

// The gateway may have logged the text without its harness blocks.
Erasure erasure_of_text(Services& services, std::string text) {
  if (trim(text).empty()) refuse("text", "is blank");
  Erasure erasure(text);
  const Request request(std::move(text));
  for (const auto& live : services.routers()) {
    const std::shared_ptr<const Snapshot> snapshot = live->snapshot();
    erasure.add_text(
        routing::Conversation(request, routing::recipe_of(snapshot->router).harness_tags).last());
  }
  return erasure;
}

// Finds the first feedback on this decision that has a text, or an erasure of the decision.
std::optional<StoredChange> change_about(Services& services, const std::string& id) {
  constexpr std::size_t kAtOnce = 16;
  for (const auto& live : services.routers()) {
    live->catch_up();
    std::vector<EntryState> some = live->history(0, kAtOnce, std::nullopt);
    for (; !some.empty(); some = live->history(some.back().entry.number, kAtOnce, std::nullopt)) {
      for (const EntryState& state : some) {
        const StoredChange& change = state.entry.change;
        if (change.decision == id && (change.request || change.kind == StoredChange::Kind::kErase))
          return change;
      }
    }
  }
  return std::nullopt;
}

// Changes outlive the decision that they are about, and know its text even if the log does not.
Erasure erasure_of_decision(const Call& call, const std::string& id) {
  const std::optional<LoggedDecision> decision = logged_decision(call, id);
  if (decision && decision->request) return Erasure::of_decision(*decision);
  Erasure erasure = Erasure::of_decision({id});
  const std::optional<StoredChange> change = id.empty() ? std::nullopt : change_about(call.services, id);
  if (change) erasure.add({.erased = change->request ? request_key(*change->request) : change->erased});
  if (decision || change || call.services.store().count(erasure).entries > 0) return erasure;
  not_found("decision_not_found", "id", "found no decision '{}', and no feedback on it; erase its text",
            excerpt(id));
}

// A part of a served route that has the text.
struct Mention {
  std::string router;
  std::string route;
  std::string_view field;

  bool is_setting() const { return field == "target" || field == "metadata"; }
};

std::vector<Mention> mentions_in_routes(Services& services, const Erasure& erasure) {
  std::vector<Mention> mentions;
  for (const auto& live : services.routers()) {
    const std::shared_ptr<const Snapshot> snapshot = live->snapshot();
    for (const RouteDetails& route : snapshot->router.info().details) {
      const auto look = [&](std::string_view field, const std::string& text) {
        if (!text.empty() && erasure.matches_text(text))
          mentions.push_back({live->options().name, route.name, field});
      };
      look("name", route.name);
      look("parent", route.parent);
      look("target", route.target);
      look("metadata", route.metadata);
      look("tools", fmt::format("{}", fmt::join(route.tools, "\n")));
    }
  }
  return mentions;
}

OrderedJson json_mention(const Mention& mention) {
  return {{"router", mention.router}, {"route", mention.route}, {"field", mention.field}};
}

http::Response ask_to_confirm(const Eraser::Found& found, const Mention* setting) {
  const std::string warning = setting == nullptr ? ""
                                                 : fmt::format(", also in the {} of the route '{}'",
                                                               setting->field, excerpt(setting->route));
  http::Response response = http::error_response(
      409, "confirmation_required",
      fmt::format(
          R"(confirm: it is in {} decisions, {} changes and {} examples of router files{}, and nothing )"
          R"(was erased; to erase them all, send it again with "confirm": {})",
          found.stored.decisions, found.stored.entries, found.in_files, warning, found.sum()),
      "confirm");
  OrderedJson json = OrderedJson::parse(response.body);
  json["matches"] = found.sum();
  json.update(json_counts(found));
  if (setting != nullptr) json["setting"] = json_mention(*setting);
  response.body = dump_json(json);
  return response;
}

}  // namespace

http::Response erase_text(const Call& call) {
  Services& services = call.services;
  Body body(call.request.body);
  call.router(body, {"text", "id", "confirm"});  // whichever is named, the text goes from all
  const std::int64_t confirmed = body.integer("confirm", 0, INT64_MAX).value_or(0);
  const Erasure erasure = body.one_of({"text", "id"}) == "text"
                              ? erasure_of_text(services, body.required_string("text"))
                              : erasure_of_decision(call, body.required_string("id"));
  services.decision_log().flush();
  const Eraser::Found counted = services.eraser().count(erasure);
  // To erase a route's setting changes where requests go.
  const std::vector<Mention> mentions = mentions_in_routes(services, erasure);
  const auto setting = std::ranges::find_if(mentions, &Mention::is_setting);
  const bool is_in_setting = setting != mentions.end() && counted.stored.entries > 0;
  if (std::cmp_greater(counted.sum(), is_in_setting ? confirmed : std::max(confirmed, kMaxUnconfirmed)))
    return ask_to_confirm(counted, is_in_setting ? &*setting : nullptr);

  services.decision_log().flush();
  OrderedJson json = json_counts(services.eraser().erase(erasure));
  json["left_in_routes"] = json_array(mentions_in_routes(services, erasure), json_mention);
  json["purged"] = services.store().purge();
  return ok(json);
}

}  // namespace turnout::serving::api
