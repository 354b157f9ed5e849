// GET /v1/spend: what the gateway has spent and saved, on all replicas together.
#include <algorithm>
#include <map>
#include <set>

#include "serving/api/handlers.h"
#include "serving/api/replies.h"

namespace turnout::serving::api {
namespace {

// What shadow mode would have saved is never added to what was saved.
struct Tally {
  SpendTotals all;
  SpendTotals live;
  SpendTotals shadow;

  void add(const SpendRow& row) {
    all.add(row.totals);
    (row.group.shadow ? shadow : live).add(row.totals);
  }
};

OrderedJson json_saving(const SpendTotals& totals) {
  if (totals.compared_requests == 0) return nullptr;
  const double baseline = in_dollars(totals.baseline_cost);
  const double amount = in_dollars(totals.baseline_cost - totals.routed_cost);
  return {{"amount", amount},
          {"share", baseline > 0 ? std::optional(amount / baseline) : std::nullopt},
          {"requests", totals.compared_requests},
          {"routed_cost", in_dollars(totals.routed_cost)},
          {"baseline_cost", baseline},
          {"cache_loss", in_dollars(totals.cache_loss)}};
}

OrderedJson json_tally(const Tally& tally) {
  const SpendTotals& all = tally.all;
  const bool has_no_price = all.requests > 0 && all.unpriced_requests == all.requests;
  return {{"requests", all.requests},
          {"cost", has_no_price ? std::nullopt : std::optional(in_dollars(all.cost))},
          {"unpriced_requests", all.unpriced_requests},
          {"estimated_requests", all.estimated_requests},
          {"estimated_cost", in_dollars(all.estimated_cost)},
          {"input_tokens", all.input_tokens},
          {"cached_tokens", all.cached_tokens},
          {"output_tokens", all.output_tokens},
          {"estimated_saving", json_saving(tally.live)},
          {"shadow_saving", json_saving(tally.shadow)}};
}

// The dearest first.
OrderedJson json_by(const std::vector<SpendRow>& rows, std::string SpendGroup::* name) {
  std::map<std::string, Tally> tallies;
  for (const SpendRow& row : rows) tallies[row.group.*name].add(row);
  std::vector<std::pair<std::string, Tally>> sorted(tallies.begin(), tallies.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second.all.cost > b.second.all.cost; });
  return json_array(sorted, [](const auto& pair) {
    OrderedJson json{{"name", pair.first}};
    json.update(json_tally(pair.second));
    return json;
  });
}

}  // namespace

http::Response show_spend(const Call& call) {
  call.allow_only({"since", "until"});
  call.router();  // whichever is named, the spend is the whole server's
  const std::int64_t since = parse_time(call.query("since"), "since").value_or(0);
  const std::int64_t until = parse_time(call.query("until"), "until").value_or(INT64_MAX);
  call.services.spend_log().flush();
  const std::vector<SpendRow> rows = call.services.store().spend(day_of(since), until);
  Tally total;
  std::set<std::string> best_models;
  for (const SpendRow& row : rows) {
    total.add(row);
    if (!row.group.best_model.empty()) best_models.insert(row.group.best_model);
  }
  return ok({{"first", json_time(total.all.first_time)},
             {"last", json_time(total.all.last_time)},
             {"best_models", best_models},
             {"total", json_tally(total)},
             {"models", json_by(rows, &SpendGroup::model)},
             {"routes", json_by(rows, &SpendGroup::route)},
             {"keys", json_by(rows, &SpendGroup::key)}});
}

}  // namespace turnout::serving::api
