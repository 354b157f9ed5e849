#include "serving/gateway/spend/meter.h"

#include <algorithm>

#include "serving/gateway/model_choice.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {
namespace {

// A lone upstream may answer to any name that a caller makes up, and those must not become labels.
bool is_known(const Settings& settings, const Snapshot& snapshot, const Destination& place) {
  if (!settings.passes_any_model() || settings.price_of(place) != nullptr) return true;
  const auto has = [&](const std::vector<Destination>& places) {
    return std::ranges::count(places, place) > 0;
  };
  const auto names = [&](const RouteDetails& route) {
    return route.name == place.model || route.target == place.model;
  };
  return has(settings.defaults) || (settings.judge && settings.judge->at == place) ||
         std::ranges::any_of(settings.routes, [&](const auto& pair) { return has(pair.second); }) ||
         std::ranges::any_of(settings.restrictions, has, &Restriction::to) ||
         std::ranges::any_of(snapshot.router.info().details, names);
}

}  // namespace

Accounts::Accounts(const Settings& settings, Services& services, prometheus::Registry& registry)
    : settings_(settings),
      services_(services),
      spend_(registry, "turnout_gateway_spend_dollars_total",
             "What the replies of models with a price cost."),
      unpriced_(registry, "turnout_gateway_unpriced_total", "Replies of models that have no price."),
      baseline_(registry, "turnout_gateway_baseline_dollars_total",
                "An estimate of what the router's requests cost without it."),
      cache_loss_(registry, "turnout_gateway_cache_loss_dollars_total",
                  "An estimate of what changes of model lose in prompt caches."),
      saving_(registry, "turnout_gateway_estimated_saving_dollars",
              "The baseline less the cost with the router, since the start.") {}

void Accounts::add(const Bill& bill, const std::string& route, const std::string& key,
                   const std::string& decision) {
  SpendTotals totals = totals_of(settings_, bill);
  totals.first_time = totals.last_time = record_time();
  const std::shared_ptr<const Snapshot> snapshot = snapshot_of(services_, settings_.router);
  const bool has_baseline = !settings_.shadow && bill.best && totals.compared_requests > 0;
  const SpendGroup group{is_known(settings_, *snapshot, bill.answered) ? bill.answered.model : "(other)",
                         route, key, has_baseline ? bill.best->model : "", settings_.shadow};
  services_.spend_log().add(group, totals);
  add_to_metrics(group, totals);
  if (decision.empty()) return;
  const RouteDetails* model = model_at(settings_, *snapshot, bill.answered, route);
  const auto cost = totals.unpriced_requests > 0 ? std::nullopt : std::optional(in_dollars(totals.cost));
  services_.decision_log().add(LateAnswer{
      decision, {model != nullptr ? model->name : bill.answered.model, cost, bill.usage.is_estimated}});
}

void Accounts::add_to_metrics(const SpendGroup& group, const SpendTotals& totals) {
  const auto add = [&](auto& metric, const char* label, const char* value, double amount) {
    metric.add({{"model", group.model}, {"route", group.route}, {"key", group.key}, {label, value}}, amount);
  };
  const char* const usage = totals.estimated_requests > 0 ? "estimated" : "reported";
  if (totals.unpriced_requests > 0) return add(unpriced_, "usage", usage, 1);
  add(spend_, "usage", usage, in_dollars(totals.cost));
  if (totals.compared_requests == 0 && totals.routed_cost == 0) return;
  const char* const mode = group.shadow ? "shadow" : "live";
  add(baseline_, "mode", mode, in_dollars(totals.baseline_cost));
  add(cache_loss_, "mode", mode, in_dollars(totals.cache_loss));
  add(saving_, "mode", mode, in_dollars(totals.baseline_cost - totals.routed_cost));
}

Meter::~Meter() {
  if (!choice_) settle();
}

void Meter::note_reply(const Destination& answered, const Usage& usage) {
  const std::scoped_lock lock(mutex_);
  bill_ = {.answered = answered, .usage = usage, .cache = cache_.warm()};
  if (choice_) settle();
}

void Meter::note_choice(Choice choice) {
  const std::scoped_lock lock(mutex_);
  choice_ = std::move(choice);
  settle();
}

void Meter::settle() noexcept try {
  if (!bill_) return;
  const Choice choice = choice_.value_or(Choice());
  bill_->chosen = choice.chosen;
  bill_->best = choice.best;
  // A short secret could be guessed from the hash of its conversation.
  if (choice.chosen && !choice.is_confined) cache_.note(pins_, {*choice.chosen, bill_->usage.input});
  accounts_.add(*bill_, choice.route, key_, choice.decision);
} catch (const std::exception&) {
  return;  // only without memory, and the reply must still go out
}

}  // namespace turnout::serving::gateway
