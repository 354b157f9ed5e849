// The list starts as all that a request might go to, best first. Each later step only takes targets out or
// changes their order, so none can undo a restriction.
#include "serving/gateway/failover.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "serving/gateway/made_items.h"
#include "serving/gateway/target_order.h"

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
    forget_models();
    order_targets(settings_, context_, targets_);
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
    // A restriction's own models are open to what it has confined.
    if (context_.confinement != 0 || keep([&](const Target& target) { return is_allowed(target.to); }))
      return;
    throw Refusal(
        403, "model_not_allowed", "model",
        fmt::format(
            "model: the gateway's rules ({}) keep this request from '{}'; ask for '{}' or another model",
            printable(context_.ruling.names()), excerpt(context_.model), printable(settings_.auto_name)));
  }

  void add_affinity() {
    constexpr std::array kReasons{"previous_response", "tool_loop", "sealed", "pinned"};
    if (!context_.affinity) return;
    const auto& [kind, to, route] = *context_.affinity;
    if ((to.model.empty() && !context_.leaves_model) || (!context_.is_in_mid_turn() && !is_allowed(to)))
      return;
    add({to}, kReasons.at(static_cast<std::size_t>(kind)), route);
  }

  void add_for_auto() {
    add_affinity();
    const bool is_under_way = !targets_.empty();
    add(context_.explored, "explore");
    const char* by_router = context_.is_judged ? "judge" : "route";
    add(context_.route, context_.ruling.pick != nullptr ? "rule" : by_router);
    if (is_under_way && context_.current_route != nullptr && context_.ruling.allows(*context_.current_route))
      add(context_.current_route, "route");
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

  // An upstream may be a proxy, which goes by what holds a conversation and not by the model that is named.
  void keep_permitted() {
    const Confinement confinement = context_.confinement;
    if (context_.has(Affinity::Kind::kHeldState) &&
        !permits_holder(settings_, confinement, context_.affinity->to)) {
      throw Refusal(
          403, "confined", "previous_response_id",
          fmt::format("the request is restricted ({}), and its earlier turns are held at the upstream '{}' "
                      "for a model that may not see it; "
                      "send the whole conversation, without the id of a response or a conversation",
                      restrictions(), printable(context_.affinity->to.upstream)));
    }
    const auto is_permitted = [&](const Target& target) {
      return permits(settings_, confinement, target.to) &&
             (!context_.has_no_model_field || permits_all_of(settings_, confinement, target.to.upstream));
    };
    if (keep(is_permitted)) return;
    const std::string advice =
        context_.api == Api::kEmbeddings
            ? "name a permitted model, and send text in place of token ids"
            : fmt::format("ask for '{}' or a permitted model, with the whole conversation",
                          printable(settings_.auto_name));
    throw Refusal(
        403, "confined", "model",
        fmt::format("the request is restricted ({}), and no model that it could go to may see it; {}",
                    restrictions(), advice));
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
    if (!keep([&](const Target& target) { return may_carry_items(settings_, context_, target); }))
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

  // A restriction permits models and not upstreams, so a confined request keeps the one that it is to get.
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
  context.ruling = {};
  context.allowed.reset();
  if (context.model == settings.auto_name) {
    context.route = context.current_route = nullptr;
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
