// The uniform sample's queue, and the live error that its labels give. Other feedback comes mostly on
// mistakes, so it neither counts here nor takes a request out of this queue.
#include <algorithm>

#include "base/hash.h"
#include "base/utf8.h"
#include "serving/api/handlers.h"
#include "serving/api/replies.h"
#include "turnout/evaluation.h"

namespace turnout::serving::api {
namespace {

// Only the latest of the sample are offered and counted, so that a call takes a bounded time.
constexpr std::size_t kOffered = 10'000;

std::vector<SampledDecision> unlabelled_sample(const Call& call, const LiveRouter& live) {
  call.services.decision_log().flush();
  std::vector<SampledDecision> rows = call.services.store().sample(live.options().name, kOffered);
  // Some labels are given twice, or undone.
  const std::unordered_set<std::string> labelled = live.labelled_decisions(2 * kOffered);
  std::erase_if(rows, [&](const SampledDecision& row) { return labelled.contains(row.id); });
  return rows;
}

bool awaits_label(const SampledDecision& row) {
  return row.has_text && !row.skipped;
}

OrderedJson json_rate(const std::optional<Rate>& rate) {
  if (!rate) return nullptr;
  return {{"share", rate->share},
          {"low", rate->low},
          {"high", rate->high},
          {"count", rate->count},
          {"total", rate->total}};
}

OrderedJson json_measurement(const Measurement& measured, std::span<const SampledDecision> unlabelled) {
  const auto count = [&](const auto& holds) {
    return std::ranges::count_if(
        unlabelled, [&](const SampledDecision& row) { return row.fit == measured.fit && holds(row); });
  };
  const RoutingScores scores = routing_scores(measured.counts);
  return {{"fit", measured.fit},
          {"labels", measured.labels()},
          {"wrong_among_routed", json_rate(scores.wrong_among_routed)},
          {"routed_right", json_rate(scores.routed_right)},
          {"stopped", json_rate(scores.stopped)},
          {"oldest", json_time(measured.oldest)},
          {"newest", json_time(measured.newest)},
          {"last_labelled", json_time(measured.last_labelled)},
          {"learned_since", measured.learned_since},
          {"waiting", count(awaits_label)},
          {"skipped", count([](const SampledDecision& row) { return row.has_text && row.skipped; })},
          {"without_text", count([](const SampledDecision& row) { return !row.has_text; })}};
}

}  // namespace

LoggedDecision find_sampled(const Call& call, Body& body) {
  call.allow_only({});
  LoggedDecision decision = find_decision(call, call.path_parameter(), call.router_name(body));
  if (!decision.sampled_fit) {
    not_found("not_sampled", "id",
              "the decision '{}' is not in the uniform sample; correct it with /v1/feedback",
              excerpt(decision.id));
  }
  return decision;
}

// The order is random, so whoever stops early has still labelled a uniform sample, and not one burst of
// traffic. It stays the same from call to call, so that asking again is no way to pass a request over.
http::Response list_sample(const Call& call) {
  call.allow_only({"limit"});
  const std::size_t limit = call.limit();
  const LiveRouter& live = call.router();
  const std::string fit = live.snapshot()->fit;
  std::vector<SampledDecision> rows = unlabelled_sample(call, live);
  std::erase_if(rows, std::not_fn(awaits_label));
  std::ranges::sort(rows, {},
                    [&](const SampledDecision& row) { return std::pair(row.fit != fit, fast_hash(row.id)); });

  OrderedJson shown = OrderedJson::array();
  std::size_t bytes = 0;
  for (const SampledDecision& row : rows) {
    if (shown.size() == limit || bytes >= kPageBytes) break;
    const std::optional<LoggedDecision> decision = call.services.store().decision(row.id);
    if (decision && decision->request) bytes += dump_json(shown.emplace_back(json_logged(*decision))).size();
  }
  return ok({{"decisions", std::move(shown)}, {"waiting", rows.size()}});
}

http::Response skip_sampled(const Call& call) {
  Body body(call.request.body);
  body.allow_only({});
  LoggedDecision decision = find_sampled(call, body);
  decision.skipped = call.request.method == "POST";
  call.services.store().mark_skipped(decision.id, decision.skipped);
  return ok(json_logged(decision));
}

http::Response show_live_error(const Call& call) {
  call.allow_only({"since"});
  const LiveRouter& live = call.router();
  const LiveError error = live.live_error(parse_time(call.query("since"), "since").value_or(0));
  const std::vector<SampledDecision> unlabelled = unlabelled_sample(call, live);
  OrderedJson earlier;
  if (error.earlier) {
    earlier = json_measurement(*error.earlier, unlabelled);
    earlier["ended_by"] = error.is_replaced ? "new_file" : "refit";
  }
  return ok({{"sample", call.services.retention().sample},
             {"waiting", std::ranges::count_if(unlabelled, awaits_label)},
             {"current", json_measurement(error.current, unlabelled)},
             {"earlier", std::move(earlier)}});
}

}  // namespace turnout::serving::api
