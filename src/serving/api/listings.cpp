// Lists the routers, and one router's routes, examples and changes.
#include <algorithm>

#include "base/utf8.h"
#include "serving/api/example_index.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"

namespace turnout::serving::api {
namespace {

OrderedJson json_budget(const RouterInfo& info, std::optional<double> error) {
  if (!info.budget || !info.budget->promised) return nullptr;
  return {{"max_error", info.budget->max_error}, {"changes_since", info.unfitted}, {"error", error}};
}

OrderedJson json_outcomes(const OutcomeInfo& outcomes) {
  return {{"quality", outcomes.quality}, {"best_model", outcomes.best_model}};
}

OrderedJson json_router(const Call& call, const LiveRouter& live) {
  const std::shared_ptr<const Snapshot> snapshot = live.snapshot();
  const RouterInfo& info = snapshot->router.info();
  const auto attempt = [&](Attempt last) {
    // The message may quote a file.
    if (!call.is_admin()) last.message.clear();
    return json_attempt(last);
  };
  return {{"name", live.options().name},
          {"version", snapshot->version},
          {"frozen", snapshot->frozen},
          {"method", info.method},
          {"model", info.model},
          {"routes", info.routes.size()},
          {"examples", info.examples},
          {"needs_approval", live.options().needs_approval},
          {"reload", attempt(live.last_reload())},
          {"refit", attempt(live.last_refit())},
          {"budget", json_budget(info, live.routed_error())},
          {"check", json_routing(live.check_routing())},
          {"outcomes", json_or_null(info.outcomes, json_outcomes)}};
}

OrderedJson filled_or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson json_field(const Example& example, std::string_view name) {
  for (const auto& [field, value] : example.fields) {
    if (field == name) return value;
  }
  return nullptr;
}

bool contains(const Request& request, const std::string& lower_case) {
  return std::ranges::any_of(request.messages, [&](const Message& message) {
    return ascii_lowercase(message.content).find(lower_case) != std::string::npos;
  });
}

// Returns the route as ExampleIndex::Row numbers it, or nothing if the call wants every route.
std::optional<std::int32_t> wanted_route(const Call& call, const Snapshot& snapshot) {
  const std::optional<std::string> route = call.query("route");
  if (!route) return std::nullopt;
  if (*route == kNoRouteLabel && !has_route(snapshot, *route)) return -1;
  check_route(snapshot, *route, "route");
  const std::vector<std::string>& routes = snapshot.router.info().routes;
  return static_cast<std::int32_t>(std::ranges::lower_bound(routes, *route) - routes.begin());
}

// An entry may have a megabyte of examples, which are not listed, so they are fetched a few at a time.
std::vector<EntryState> listed_entries(const LiveRouter& live, std::int64_t after, std::size_t count,
                                       std::optional<EntryState::Status> status) {
  constexpr std::size_t kAtOnce = 16;
  std::vector<EntryState> listed;
  for (std::size_t bytes = 0; listed.size() < count && bytes < 2 * kPageBytes;) {
    std::vector<EntryState> some = live.history(after, kAtOnce, status);
    for (EntryState& state : some) {
      StoredChange& change = state.entry.change;
      change.examples.clear();
      change.validation.clear();
      if (change.request) {
        for (const Message& message : change.request->messages) bytes += message.content.size();
      }
      after = state.entry.number;
      listed.push_back(std::move(state));
    }
    if (some.size() < kAtOnce) break;
  }
  return listed;
}

}  // namespace

http::Response list_routers(const Call& call) {
  constexpr std::array kKeptTexts{"none", "doubtful", "all"};
  call.allow_only({});
  call.router();  // a name that is wrong is refused here as everywhere
  const Retention& retention = call.services.retention();
  return ok({{"routers", json_array(call.services.routers(),
                                    [&](const auto& live) { return json_router(call, *live); })},
             {"log",
              {{"enabled", retention.logs},
               {"texts", kKeptTexts.at(static_cast<std::size_t>(retention.texts))},
               {"days", retention.age / std::chrono::days(1)},
               {"sample", retention.sample}}}});
}

http::Response list_routes(const Call& call) {
  call.allow_only({});
  const LiveRouter& live = call.router();
  const std::shared_ptr<const Snapshot> snapshot = live.snapshot();
  const std::shared_ptr<const ExampleIndex> index = call.indexes->of(live, snapshot);
  std::size_t place = 0;
  const auto json_route = [&](const RouteDetails& route) {
    return OrderedJson{
        {"name", route.name},
        {"enabled", !is_switched_off(*snapshot, route.name)},
        {"examples", index->counts[place++]},
        {"parent", filled_or_null(route.parent)},
        {"target", filled_or_null(route.target)},
        {"metadata", route.metadata.empty() ? OrderedJson() : OrderedJson::parse(route.metadata)},
        {"min_confidence", route.min_confidence}};
  };
  return ok({{"routes", json_array(snapshot->router.info().details, json_route)}});
}

http::Response list_examples(const Call& call) {
  call.allow_only({"route", "q", "limit", "after"});
  const std::size_t limit = call.limit();
  const std::int64_t after = call.integer("after", 0, INT64_MAX, -1);
  const std::string sought = ascii_lowercase(call.query("q").value_or(""));
  const LiveRouter& live = call.router();
  const std::shared_ptr<const Snapshot> snapshot = live.snapshot();
  const std::optional<std::int32_t> route = wanted_route(call, *snapshot);
  const std::shared_ptr<const ExampleIndex> index = call.indexes->of(live, snapshot);

  using Found = std::pair<std::int64_t, Example>;
  std::vector<Found> found;
  for (const ExampleIndex::Row& row : index->from(after)) {
    if (row.id == after || (route && row.route != *route)) continue;
    Example example = example_of(*snapshot, row);
    if (contains(example.request, sought)) found.emplace_back(row.id, std::move(example));
    if (found.size() > limit) break;
  }
  const auto json_example = [](const Found& item) {
    const Example& example = item.second;
    OrderedJson json{{"id", item.first}};
    add_request(json, example.request);
    json["route"] = example.route;
    for (const char* field : {"origin", "date"}) json[field] = json_field(example, field);
    return json;
  };
  return page("examples", found, limit, json_example, [](const Found& item) { return item.first; });
}

http::Response list_changes(const Call& call) {
  call.allow_only({"status", "limit", "after"});
  std::optional<EntryState::Status> status;
  if (const std::optional<std::string> name = call.query("status")) {
    const auto* const found = std::ranges::find(kStatusNames, *name);
    if (found == kStatusNames.end())
      refuse("status", "is '{}'; make it applied, waiting, undone, set_aside or erased", excerpt(*name));
    status = static_cast<EntryState::Status>(found - kStatusNames.begin());
  }
  const std::size_t limit = call.limit();
  const std::int64_t after = call.integer("after", 0, INT64_MAX, 0);
  return page("changes", listed_entries(call.router(), after, limit + 1, status), limit, json_entry,
              [](const EntryState& state) { return state.entry.number; });
}

}  // namespace turnout::serving::api
