#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serving/gateway/protocols/chat_request.h"
#include "serving/gateway/settings.h"
#include "turnout/examples.h"

namespace turnout::serving::gateway {

// Where a request's conversation is, and why it should stay.
struct Affinity {
  enum class Kind { kHeldState, kToolLoop, kSealed, kSession };  // the strongest first

  Kind kind;
  Destination to;       // it has no model if none has answered yet
  std::string route{};  // that took it there
};

// One of a request's items, and the place that made it.
struct Provenance {
  MadeItem item;
  std::optional<Destination> maker{};  // none if it is not known
};

// All that is known of a request when its targets are chosen.
struct RoutingContext {
  std::string model;  // that was asked for, or `auto` if a rule routes it
  Api api = Api::kChat;
  bool leaves_model = false;  // only an upstream is chosen, since the request needs no model written into it
  bool has_no_model_field = false;  // and none can be, so a proxy may keep it anywhere
  bool has_images = false;
  bool has_tools = false;
  std::int64_t tokens = 0;
  std::string redirection{};  // as in ChatRequest
  bool is_new_turn = true;    // the user has spoken last
  std::optional<Affinity> affinity{};
  std::vector<Provenance> items{};
  std::set<std::string> signers{};  // the upstreams that made its sealed thoughts
  std::string unknown_state{};      // the field that names something held by an upstream that is not known
  bool has_unknown_past = false;  // the store cannot say what the conversation matched, so it may be anything
  Confinement confinement = 0;
  Ruling ruling{};
  const RouteDetails* route = nullptr;  // that the router, the judge or the rule chose
  bool is_judged = false;
  std::vector<const RouteDetails*> candidates{};      // best first, without one that the request declines
  const RouteDetails* current_route = nullptr;        // the affinity's
  std::optional<std::vector<Destination>> allowed{};  // by the rules that narrow the candidates

  // Only with a router of outcomes.
  bool chooses_models = false;             // any candidate can answer, so each is a stand-in for the others
  const RouteDetails* explored = nullptr;  // it is tried before the router's choice
  std::vector<Destination> switched_off{};
  std::vector<Destination> dearer{};  // than the router's choice, by the costs that it expects

  bool has(Affinity::Kind kind) const { return affinity && affinity->kind == kind; }
  // Another model cannot take over then.
  bool is_in_mid_turn() const {
    return has(Affinity::Kind::kToolLoop) || (has(Affinity::Kind::kHeldState) && !is_new_turn);
  }
};

// Why an attempt has come to nothing.
enum class Setback { kFault, kTooLong, kUnreadable };

struct Target {
  Destination to;
  std::string reason;         // docs/gateway.md lists them
  std::string route{};        // whose place it is, and whose parameters it gets
  bool is_tentative = false;  // the conversation is new to it, so the next is tried if it refuses the request
  std::optional<Setback> only_after{};
  bool drops_unknown = false;  // it is not sent thinking whose maker is not known

  bool operator==(const Target&) const = default;
};

}  // namespace turnout::serving::gateway
