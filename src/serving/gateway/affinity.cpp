#include "serving/gateway/affinity.h"

#include <algorithm>

namespace turnout::serving::gateway {

std::uint64_t response_key(const std::string& id) {
  return pin_key({"response", id});
}

SessionAffinity::SessionAffinity(const ChatRequest& chat, const std::string& key_name,
                                 std::string_view header)
    : follows_response_(!chat.previous_response.empty()), is_stored_(chat.is_stored) {
  const std::vector<Message>& turns = chat.conversation.messages;
  const auto last_turn = std::ranges::find(turns.rbegin(), turns.rend(), "user", &Message::role);
  // Some servers number their calls from 0, so an id alone would not tell loops apart.
  turn_key_ = std::to_string(pin_key({chat.model, last_turn == turns.rend() ? "" : last_turn->content}));

  if (follows_response_)
    links_.push_back({Affinity::kHeldState, {response_key(chat.previous_response), true}});
  if (!chat.held_conversation.empty())
    links_.push_back({Affinity::kHeldState, {pin_key({"held", chat.held_conversation}), false}});
  if (links_.empty() && !turns.empty() && turns.back().role == "tool")
    links_.push_back({Affinity::kToolLoop, {pin_key({"call", turn_key_, chat.tool_call}), true}});
  if (!header.empty()) links_.push_back({Affinity::kHeader, {pin_key({"header", key_name, header}), false}});
}

std::vector<Pins::Sought> SessionAffinity::sought() const {
  std::vector<Pins::Sought> all(links_.size());
  std::ranges::transform(links_, all.begin(), &Link::sought);
  return all;
}

std::optional<std::string> SessionAffinity::take(const Pins::Found& found, const Snapshot& snapshot,
                                                 RoutingContext& context) {
  is_unsure_ = found.may_be_stale;
  std::optional<std::string> route;
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const Affinity affinity = links_[i].affinity;
    const std::optional<Placement>& pin = links_[i].pin = found.pins.at(i);
    if (found.store_failed && affinity == Affinity::kHeldState && !pin) throw store_is_down();
    context.has_unknown_past |= found.may_be_stale && !links_[i].sought.is_final;
    if (!pin) continue;
    context.confinement |= pin->confinement;
    const bool is_off =
        affinity == Affinity::kHeader && std::ranges::count(snapshot.switched_off, pin->route) > 0;
    if (is_off) links_[i].pin.reset();
    if (is_off || context.affinity || pin->to.upstream.empty()) continue;
    context.affinity = {affinity, pin->to};
    if (!pin->route.empty()) route = pin->route;
  }
  context.follows_unknown_response =
      follows_response_ && (!context.affinity || context.affinity->first != Affinity::kHeldState);
  return route;
}

void SessionAffinity::confine(Pins& pins, Confinement confinement) const {
  for (const Link& one : links_) {
    if (!one.sought.is_final) pins.confine(one.sought.key, confinement);
  }
}

// A header's pin is not moved by a passing fault of an upstream or of the store, nor by a request that names
// a model, as for a title.
void SessionAffinity::note_answer(Pins& pins, const Target& target, const std::string& route,
                                  bool is_auto) const {
  for (const auto& [affinity, sought, pin] : links_) {
    const bool is_placed = pin && !pin->to.upstream.empty();
    if (sought.is_final || (affinity == Affinity::kHeader &&
                            (!is_auto || is_unsure_ || (is_placed && target.reason == "failover"))))
      continue;
    pins.put(sought.key, {target.to, is_placed && pin->to == target.to ? pin->route : route});
  }
}

decltype(UpstreamRequest::on_id) SessionAffinity::note_ids(Pins& pins, const Placement& known,
                                                           std::shared_ptr<void> kept) const {
  return [&pins, known, kept = std::move(kept), turn_key = turn_key_, is_stored = is_stored_](
             const Target& target, const ReplyReader::Id& id) {
    if (!id.is_tool_call && !is_stored) return;
    pins.put(id.is_tool_call ? pin_key({"call", turn_key, id.text}) : response_key(id.text),
             {target.to, known.route, known.confinement});
  };
}

}  // namespace turnout::serving::gateway
