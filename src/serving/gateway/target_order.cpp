#include "serving/gateway/target_order.h"

#include <algorithm>

#include "serving/gateway/made_items.h"
#include "serving/gateway/places.h"

namespace turnout::serving::gateway {
namespace {

class TargetOrder {
 public:
  TargetOrder(const Settings& settings, const RoutingContext& context, std::vector<Target>& targets)
      : settings_(settings), context_(context), targets_(targets) {}

  void stay_or_move() {
    if (!context_.affinity) return;
    const Destination& place = context_.affinity->to;
    const auto held = std::ranges::find(targets_, place, &Target::to);
    if (held == targets_.end()) return;
    if (context_.is_in_mid_turn()) {
      targets_ = {Target(*held)};
      return;
    }
    std::rotate(targets_.begin(), held, held + 1);
    if (context_.model == settings_.auto_name && !move_if_needed() && context_.current_route != nullptr)
      put_first(*context_.current_route, 1);
    if (!context_.has(Affinity::Kind::kHeldState)) return;
    for (Target& target : targets_) {
      if (!target.is_tentative && target.to != place) target.only_after = Setback::kTooLong;
    }
  }

  // Some servers cut a prompt to fit without saying so. The count is only an estimate, so if it fits nowhere,
  // the largest model is still tried.
  void keep_roomy() {
    const Destination first = targets_.front().to;
    std::int64_t most = 0;
    for (const Target& target : targets_) most = std::max(most, room_of(settings_, target.to));
    const std::int64_t needed = std::min(most, context_.tokens);
    std::erase_if(targets_, [&](const Target& target) { return room_of(settings_, target.to) < needed; });
    if (targets_.front().to != first) targets_.front().reason = "too_long";
  }

  // Thinking of an unknown maker is shown to one upstream, and taken out if that cannot read it.
  void hedge_unknown_thoughts() {
    const auto is_at_risk = [&](const Provenance& one) {
      return !one.maker && one.item.is_thought() && goes_to(settings_, context_, one, targets_.front());
    };
    if (context_.model != settings_.auto_name || std::ranges::none_of(context_.items, is_at_risk)) return;
    Target again = targets_.front();
    for (Target& target : targets_) target.drops_unknown = target.to.upstream != again.to.upstream;
    again.drops_unknown = true;
    again.only_after = Setback::kUnreadable;
    targets_.insert(targets_.begin() + 1, std::move(again));
  }

 private:
  // Where nothing says which is stronger, a lost cache is a smaller harm than a hard turn on a weak model.
  bool should_move(const Target& from, const Destination& to, bool is_already_routes) const {
    if (context_.ruling.pick != nullptr && !is_already_routes) return true;
    if (to.model == from.to.model) return false;
    const std::optional<bool> stronger = is_stronger(settings_, to, from.to);
    const bool is_ranked =
        settings_.strength.contains(to.model) && settings_.strength.contains(from.to.model);
    if (context_.chooses_models && !is_ranked && !is_already_routes)
      return stronger.value_or(false) || std::ranges::count(context_.dearer, from.to) == 0;
    return stronger.value_or(from.route != context_.route->name);
  }

  // Brings the route's places to the front, after the first `kept` targets. Returns where they end.
  std::vector<Target>::iterator put_first(const RouteDetails& route, std::ptrdiff_t kept) {
    auto next = targets_.begin() + kept;
    for (const Destination& place : destinations_of(settings_, route)) {
      const auto found = std::ranges::find(next, targets_.end(), place, &Target::to);
      if (found == targets_.end()) continue;
      std::rotate(next, found, found + 1);
      next++->route = route.name;
    }
    return next;
  }

  // Returns whether the conversation leaves its place, which is the first target.
  bool move_if_needed() {
    if (!context_.is_new_turn || context_.route == nullptr) return false;
    const std::vector<Destination> places = destinations_of(settings_, *context_.route);
    const Target held = targets_.front();
    const bool is_already_routes = std::ranges::count(places, held.to) > 0;
    const auto chosen = std::ranges::find_if(places, [&](const Destination& place) {
      return std::ranges::count(targets_, place, &Target::to) > 0 &&
             room_of(settings_, place) >= context_.tokens;
    });
    if (chosen == places.end() || !should_move(held, *chosen, is_already_routes)) {
      if (is_already_routes) targets_.front().route = context_.route->name;
      return false;
    }
    const bool is_up = context_.chooses_models || is_stronger(settings_, *chosen, held.to).has_value();
    if (is_up && context_.ruling.pick == nullptr)
      std::ranges::find(targets_, *chosen, &Target::to)->reason = "moved_up";
    const auto end = put_first(*context_.route, 0);
    for (Target& target : std::span(targets_.begin(), end)) target.is_tentative = target.to != held.to;
    return true;
  }

  const Settings& settings_;
  const RoutingContext& context_;
  std::vector<Target>& targets_;
};

}  // namespace

void order_targets(const Settings& settings, const RoutingContext& context, std::vector<Target>& targets) {
  TargetOrder order(settings, context, targets);
  order.stay_or_move();
  order.keep_roomy();
  order.hedge_unknown_thoughts();
}

}  // namespace turnout::serving::gateway
