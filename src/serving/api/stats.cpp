// A router's traffic and corrections, in all and by route, and what they say about it.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "serving/api/example_index.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"

namespace turnout::serving::api {
namespace {

constexpr std::size_t kEnoughExamples = 5;
// Fewer cases than these may be chance.
constexpr std::size_t kManyAmbiguous = 5;
constexpr std::size_t kManyCorrections = 3;
// With this many requests for each route on average, a route with none stands out.
constexpr std::size_t kBusy = 20;
// A router's unrouted requests are worth a look if they are a quarter of at least this many.
constexpr std::size_t kManyRequests = 20;

struct Facts {
  RouteTraffic traffic;
  std::size_t corrected_to = 0;
  std::size_t corrected_from = 0;
  std::map<std::optional<std::string>, std::size_t> lost_to;
};

// Where a decision sent its request, and where feedback says that it belongs.
struct Labelled {
  std::optional<std::string> route;
  std::optional<std::string> label;
};

RoutingCounts counts_of(const std::unordered_map<std::string, Labelled>& decisions) {
  RoutingCounts counts;
  for (const auto& [id, decision] : decisions) count_outcome(counts, decision.route, decision.label);
  return counts;
}

void count_correction(const std::optional<LoggedDecision>& decision, const StoredChange& lesson,
                      std::map<std::string, Facts>& facts) {
  if (decision && decision->route && decision->route == lesson.route) return;
  if (lesson.route) ++facts[*lesson.route].corrected_to;
  if (!decision || decision->verdict == Verdict::kOutOfScope || decision->candidates.empty()) return;
  const std::string& first = decision->candidates.front().route;
  if (first == lesson.route) return;
  ++facts[first].corrected_from;
  ++facts[first].lost_to[lesson.route];
}

std::vector<std::string> problems_of(const Facts& facts, std::size_t examples, bool is_off,
                                     bool others_are_busy) {
  std::vector<std::string> problems;
  if (is_off) problems.emplace_back("It is switched off, so nothing is routed to it.");
  if (examples < kEnoughExamples) {
    problems.push_back(fmt::format("It has {} example{}; give it {} or more.",
                                   examples == 0 ? "no" : fmt::format("only {}", examples),
                                   examples == 1 ? "" : "s", kEnoughExamples));
  }
  const std::size_t ambiguous = facts.traffic.ambiguous;
  const std::size_t led = facts.traffic.routed + ambiguous;
  if (ambiguous >= kManyAmbiguous && ambiguous * 5 >= led) {
    problems.push_back(fmt::format(
        "It came first for {} requests, and {} of them were ambiguous; review those.", led, ambiguous));
  }
  if (facts.corrected_from >= kManyCorrections && facts.corrected_from * 20 >= led) {
    const auto most =
        std::ranges::max_element(facts.lost_to, {}, [](const auto& pair) { return pair.second; });
    problems.push_back(
        fmt::format("Feedback took {} requests away from it, most often to {}; check its examples.",
                    facts.corrected_from, most->first ? "'" + *most->first + "'" : "no route"));
  }
  if (led == 0 && others_are_busy && !is_off)
    problems.emplace_back("It has had no traffic; check that its examples are like real requests.");
  return problems;
}

// A request that declines a route has been understood, so it does not count as turned away.
std::vector<std::string> problems_of(const RouteTraffic& total) {
  const std::size_t requests = total.routed + total.ambiguous + total.out_of_scope;
  const std::size_t rejected = total.ambiguous + total.out_of_scope - total.declined;
  if (requests < kManyRequests || rejected * 4 < requests) return {};
  return {fmt::format(
      "{:.0f}% of the requests were rejected as ambiguous or out of scope. That is right only if they belong "
      "to no route, so review some: give each its route or none, and add a route for what keeps coming.",
      100 * static_cast<double>(rejected) / static_cast<double>(requests))};
}

OrderedJson json_traffic(const RouteTraffic& traffic) {
  return {{"routed", traffic.routed},
          {"ambiguous", traffic.ambiguous},
          {"out_of_scope", traffic.out_of_scope},
          {"declined", traffic.declined}};
}

}  // namespace

http::Response show_stats(const Call& call) {
  call.allow_only({"since"});
  // Corrections are counted over the same days as traffic.
  const std::int64_t oldest =
      record_time() - std::chrono::milliseconds(call.services.retention().age).count();
  const std::int64_t since = std::max(parse_time(call.query("since"), "since").value_or(0), oldest);
  const LiveRouter& live = call.router();
  Store& store = call.services.store();
  call.services.decision_log().flush();

  std::map<std::string, Facts> facts;
  RouteTraffic total;
  for (const auto& [route, traffic] : store.traffic(live.options().name, since)) {
    facts[route].traffic = traffic;
    total.routed += traffic.routed;
    total.ambiguous += traffic.ambiguous;
    total.out_of_scope += traffic.out_of_scope;
    total.declined += traffic.declined;
  }
  std::unordered_map<std::string, Labelled> labelled;  // by id; the last feedback on a decision holds
  for_each_applied(live, StoredChange::Kind::kExample, [&](const Entry& entry) {
    if (entry.time < since) return;
    const StoredChange& lesson = entry.change;
    const std::optional<LoggedDecision> decision =
        lesson.decision.empty() ? std::nullopt : store.decision(lesson.decision);
    count_correction(decision, lesson, facts);
    if (decision && !lesson.served) labelled[decision->id] = {decision->route, lesson.route};
  });

  const std::shared_ptr<const Snapshot> snapshot = live.snapshot();
  const std::shared_ptr<const ExampleIndex> index = call.indexes->of(live, snapshot);
  const std::vector<std::string>& routes = snapshot->router.info().routes;
  const bool is_busy = total.routed + total.ambiguous >= kBusy * routes.size();
  std::size_t place = 0;
  const auto json_route = [&](const std::string& route) {
    const Facts& known = facts[route];
    OrderedJson json{{"name", route}};
    json.update(json_traffic(known.traffic));
    json["corrected_to"] = known.corrected_to;
    json["corrected_from"] = known.corrected_from;
    // A model has no examples to lack, and one that is never worth its price rightly gets no traffic.
    const bool is_model = snapshot->router.info().outcomes.has_value();
    json["problems"] = problems_of(known, is_model ? kEnoughExamples : index->counts[place++],
                                   is_switched_off(*snapshot, route), is_busy && !is_model);
    return json;
  };
  return ok({{"routes", json_array(routes, json_route)},
             {"total", json_traffic(total)},
             {"feedback", json_routing(counts_of(labelled))},
             {"problems", problems_of(total)}});
}

}  // namespace turnout::serving::api
