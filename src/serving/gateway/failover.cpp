// The list starts as all that a request might go to, best first. Each later step only takes targets out or
// changes their order, so none can undo a restriction.
#include "serving/gateway/failover.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "serving/gateway/made_items.h"

namespace turnout::serving::gateway {
namespace {

using api::Refusal;

class FailoverList {
 public:
  FailoverList(const Settings& settings, RoutingContext context)
      : settings_(settings), context_(std::move(context)) {
    context_.confinement = confinement_of(settings, context_);
  }

  std::vector<Target> make() {
    refuse_redirection();
    is_auto() ? add_for_auto() : add_for_named();
    keep_to_held_state();
    keep_permitted();
    keep_able();
    keep_with_items();
    stay_or_move();
    put_roomy_first();
    forget_models();
    return std::move(targets_);
  }

 private:
  bool is_auto() const { return context_.model == settings_.auto_name; }
  std::string restrictions() const { return printable(names_of(settings_, context_.confinement)); }

  void add(const std::vector<Destination>& places, const char* reason, const std::string& route = "") {
    for (const Destination& place : places) {
      if (std::ranges::count(targets_, place, &Target::to) == 0) targets_.push_back({place, reason, route});
    }
  }

  void add(const RouteDetails* route, const char* reason) {
    if (route != nullptr) add(destinations_of(settings_, *route), reason, route->name);
  }

  // Of places that are only to fall back on.
  std::vector<Destination> switched_on(std::vector<Destination> places) const {
    std::erase_if(places,
                  [&](const Destination& one) { return std::ranges::count(context_.switched_off, one) > 0; });
    return places;
  }

  bool is_allowed(const Destination& place) const {
    return !context_.allowed || std::ranges::count(*context_.allowed, place) > 0;
  }

  // Returns whether any is left. If none would be, it changes nothing.
  template <typename Test>
  bool keep(const Test& is_kept) {
    if (std::ranges::none_of(targets_, is_kept)) return false;
    std::erase_if(targets_, [&](const Target& target) { return !is_kept(target); });
    return true;
  }

  bool keep_upstream(const std::string& upstream) {
    return keep([&](const Target& target) { return target.to.upstream == upstream; });
  }

  void refuse_redirection() const {
    if (context_.confinement == 0 || context_.redirection.empty()) return;
    throw Refusal(403, "confined", context_.redirection,
                  fmt::format("{}: could take a restricted request ({}) to another model; leave it out",
                              context_.redirection, restrictions()));
  }

  void add_for_named() {
    add(settings_.serving(context_.model), "named");
    if (targets_.empty()) throw no_such_model(context_.model);
  }

  void add_affinity() {
    constexpr std::array kReasons{"previous_response", "tool_loop", "sealed", "pinned"};
    if (!context_.affinity) return;
    const auto& [kind, to, route] = *context_.affinity;
    if ((to.model.empty() && !context_.leaves_model) || (kind == Affinity::Kind::kSession && !is_allowed(to)))
      return;
    add({to}, kReasons.at(static_cast<std::size_t>(kind)), route);
  }

  void add_for_auto() {
    add_affinity();
    const bool is_under_way = !targets_.empty();
    add(context_.explored, "explore");
    const char* by_router = context_.is_judged ? "judge" : "route";
    add(context_.route, context_.is_picked_by_rule() ? "rule" : by_router);
    if (is_under_way) add(context_.current_route, "route");
    std::vector<Destination> defaults = switched_on(settings_.defaults);
    std::erase_if(defaults, [&](const Destination& place) { return !is_allowed(place); });
    add(defaults, "default");
    const auto can_serve = [&](const Target& target) {
      return is_able(settings_, context_, target.to) &&
             (!context_.has(Affinity::Kind::kHeldState) ||
              target.to.upstream == context_.affinity->to.upstream);
    };
    for (const RouteDetails* candidate : context_.candidates) {
      if (may_be_guessed(*candidate) &&
          (context_.chooses_models || std::ranges::none_of(targets_, can_serve)))
        add(candidate, "best_guess");
    }
    for (const Restriction* restriction : settings_.matched(context_.confinement))
      add(switched_on(restriction->to), "confined");
    if (context_.leaves_model && std::ranges::none_of(targets_, can_serve)) {
      for (const Upstream* upstream : settings_.speaking(context_.api))
        add({{upstream->name, ""}}, "default");
    }
    if (!targets_.empty()) return;
    throw Refusal(
        400, "no_destination", "model",
        settings_.shadow
            ? "model: in shadow mode the gateway picks none; name one, or give the gateway a default"
            : "model: the gateway has no upstream for this request's route; name a model, or give the "
              "gateway a default");
  }

  // With one upstream there is no choice to get wrong, unless the model matters to a restrictive route.
  void refuse_unknown_state() const {
    const std::size_t choices = is_auto() ? settings_.speaking(context_.api).size() : targets_.size();
    if (choices <= 1 && (!is_auto() || settings_.restrictions.empty())) return;
    const std::string& field = context_.unknown_state;
    const char* thing = field == "conversation" ? "conversation" : "response";
    throw Refusal(
        400, field == "conversation" ? "conversation_not_found" : "previous_response_not_found", field,
        fmt::format("{}: the gateway did not relay that {}, or has forgotten it; send all the turns, "
                    "or name a model that one upstream serves",
                    field, thing));
  }

  void keep_to_held_state() {
    if (!context_.unknown_state.empty()) refuse_unknown_state();
    if (!context_.has(Affinity::Kind::kHeldState) || keep_upstream(context_.affinity->to.upstream)) return;
    throw Refusal(
        400, "held_elsewhere", "model",
        fmt::format("model: the upstream '{}' holds this conversation, and does not serve '{}'; keep "
                    "the model, or send the whole conversation",
                    printable(context_.affinity->to.upstream), excerpt(context_.model)));
  }

  void keep_permitted() {
    if (keep([&](const Target& target) { return permits(settings_, context_.confinement, target.to); }))
      return;
    if (context_.has(Affinity::Kind::kHeldState) &&
        !permits(settings_, context_.confinement, context_.affinity->to)) {
      throw Refusal(403, "confined", "previous_response_id",
                    fmt::format("the request is restricted ({}), and its earlier turns are held by the "
                                "upstream '{}', which may not see it; "
                                "send the whole conversation, without the id of a response or a conversation",
                                restrictions(), printable(context_.affinity->to.upstream)));
    }
    throw Refusal(403, "confined", "model",
                  fmt::format("the request is restricted ({}), and no model that it could go to may see it; "
                              "ask for '{}' or a permitted model, with the whole conversation",
                              restrictions(), printable(settings_.auto_name)));
  }

  void keep_able() {
    const char* cause = context_.confinement != 0 ? " (a restriction confines this request)" : "";
    if (!keep([&](const Target& one) {
          return settings_.find(one.to.upstream)->apis.contains(context_.api);
        })) {
      throw Refusal(400, "no_able_upstream", "",
                    fmt::format("no upstream that this request may go to speaks '{}'; name another model, or "
                                "add that to an upstream's protocols in the gateway's configuration{}",
                                name_of(context_.api), cause));
    }
    if (keep([&](const Target& target) { return is_able(settings_, context_, target.to); })) return;
    const char* both = context_.has_tools ? "images and tools" : "images";
    throw Refusal(400, "no_able_upstream", "",
                  fmt::format("no upstream that this request may go to is marked as taking {}; name another "
                              "model, or mark one in the gateway's configuration{}",
                              context_.has_images ? both : "tools", cause));
  }

  void keep_with_items() {
    if (context_.items.empty()) return;
    if (!keep([&](const Target& target) { return may_carry_items(settings_, context_, target.to); }))
      refuse_sealed_content();
    if (context_.affinity && is_tied_to(settings_, context_, context_.affinity->to.upstream))
      keep_upstream(context_.affinity->to.upstream);
  }

  [[noreturn]] void refuse_sealed_content() const {
    constexpr const char* kItem = "a compacted history or another item that only its maker can read";
    if (context_.confinement != 0) {
      throw Refusal(403, "confined", "",
                    fmt::format("the request is restricted ({}), and has {}, which no permitted model made; "
                                "start a new conversation",
                                restrictions(), kItem));
    }
    const bool is_known = std::ranges::all_of(context_.items, [](const Provenance& one) {
      return one.item.kind != MadeItem::Kind::kSealedContent || one.maker;
    });
    throw Refusal(
        400, is_known ? "held_elsewhere" : "item_not_found", "model",
        fmt::format("model: the request has {}, and {}; name the model that made it, or start a new "
                    "conversation",
                    kItem,
                    is_known ? "this model is on another upstream"
                             : "the gateway did not relay it, or has forgotten it"));
  }

  // Where nothing says which is stronger, a lost cache is a smaller harm than a hard turn on a weak model.
  bool should_move(const Target& from, const Destination& to) const {
    if (context_.is_picked_by_rule()) return true;
    const std::optional<bool> stronger = is_stronger(settings_, to, from.to);
    const bool is_ranked =
        settings_.strength.contains(to.model) && settings_.strength.contains(from.to.model);
    if (context_.chooses_models && !is_ranked)
      return stronger.value_or(false) || std::ranges::count(context_.dearer, from.to) == 0;
    return stronger.value_or(from.route != context_.route->name);
  }

  // Brings the route's places to the front, after the first `kept` targets.
  void put_first(const RouteDetails& route, std::ptrdiff_t kept, bool is_tentative) {
    const std::vector<Destination> places = destinations_of(settings_, route);
    const auto is_routes = [&](const Target& target) { return std::ranges::count(places, target.to) > 0; };
    const auto end = std::stable_partition(targets_.begin() + kept, targets_.end(), is_routes);
    for (Target& target : std::span(targets_.begin() + kept, end)) {
      target.route = route.name;
      target.is_tentative = is_tentative;
    }
  }

  // Returns whether the conversation leaves its place, which is the first target.
  bool move_if_needed() {
    if (!context_.is_new_turn || context_.route == nullptr) return false;
    const std::vector<Destination> places = destinations_of(settings_, *context_.route);
    const Target held = targets_.front();
    if (std::ranges::count(places, held.to) > 0) {
      targets_.front().route = context_.route->name;
      return false;
    }
    const auto chosen = std::ranges::find_if(targets_, [&](const Target& target) {
      return std::ranges::count(places, target.to) > 0 && has_room(settings_, context_, target.to);
    });
    if (chosen == targets_.end() || !should_move(held, chosen->to)) return false;
    const bool is_up = context_.chooses_models || is_stronger(settings_, chosen->to, held.to).has_value();
    if (is_up && !context_.is_picked_by_rule()) chosen->reason = "moved_up";
    put_first(*context_.route, 0, true);
    return true;
  }

  void stay_or_move() {
    if (!context_.affinity) return;
    const Destination& place = context_.affinity->to;
    const auto held = std::ranges::find(targets_, place, &Target::to);
    if (held == targets_.end()) return;
    // Another model cannot take over in the middle of a turn.
    if (context_.has(Affinity::Kind::kToolLoop) ||
        (!context_.is_new_turn && context_.has(Affinity::Kind::kHeldState))) {
      targets_ = {Target(*held)};
      return;
    }
    std::rotate(targets_.begin(), held, held + 1);
    if (is_auto() && !move_if_needed() && context_.current_route != nullptr)
      put_first(*context_.current_route, 1, false);
    if (!context_.has(Affinity::Kind::kHeldState)) return;
    for (Target& target : targets_) target.is_only_for_length = !target.is_tentative && target.to != place;
  }

  // The count is an estimate, so a model that seems too small is still tried last.
  void put_roomy_first() {
    const Destination first = targets_.front().to;
    std::ranges::stable_partition(targets_,
                                  [&](const Target& one) { return has_room(settings_, context_, one.to); });
    if (targets_.front().to != first) targets_.front().reason = "too_long";
  }

  // A restriction permits models and not upstreams, so a confined request always has its model written in.
  void forget_models() {
    if (!context_.leaves_model || context_.confinement != 0) return;
    for (const Target& target : std::exchange(targets_, {}))
      add({{target.to.upstream, ""}}, target.reason.c_str());
  }

  const Settings& settings_;
  RoutingContext context_;
  std::vector<Target> targets_;
};

}  // namespace

Refusal no_such_model(std::string_view model) {
  return {404, "model_not_found", "model",
          fmt::format("model: there is none named '{}'; /v1/models lists them", excerpt(model))};
}

std::vector<Target> failover_list(const Settings& settings, RoutingContext context) {
  return FailoverList(settings, std::move(context)).make();
}

std::vector<Target> shadow_failover_list(const Settings& settings, RoutingContext context) {
  if (context.model == settings.auto_name) {
    context.route = context.current_route = nullptr;
    context.rule = nullptr;
    context.allowed.reset();
    context.candidates.clear();
    context.switched_off.clear();
  } else {
    context.has_images = context.has_tools = false;
  }
  std::vector<Target> targets = failover_list(settings, std::move(context));
  for (Target& target : targets) target.route.clear();
  return targets;
}

}  // namespace turnout::serving::gateway
