// What the gateway changes in a request's body for one target. These functions have no side effects.
#pragma once

#include "serving/gateway/request_state.h"

namespace turnout::serving::gateway {

struct BodyChanges {
  std::string model{};                  // empty if the request's own stays
  std::string parameters{};             // a JSON merge patch, or nothing
  std::vector<std::size_t> thoughts{};  // where those of other makers start
  std::vector<std::size_t> tools{};     // and the tools that are filtered out
};

// `sent` is the state's as_sent().
BodyChanges changes_for(const RequestState& state, const RoutingContext& sent, const Target& target);
// `fields` are those of `body`.
std::string changed_body(const std::string& body, std::span<const Member> fields, const BodyChanges& changes);

}  // namespace turnout::serving::gateway
