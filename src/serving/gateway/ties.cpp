#include "serving/gateway/ties.h"

#include <algorithm>

#include "serving/gateway/refusals.h"

namespace turnout::serving::gateway {

std::uint64_t response_key(const std::string& id) {
  return pin_key({"response", id});
}

Ties::Ties(const ChatRequest& chat, Protocol protocol, const std::string& key_name, const std::string& header)
    : follows_response_(!chat.previous_response.empty()),
      is_stored_(protocol == Protocol::kResponses && chat.is_stored) {
  const std::vector<Message>& turns = chat.conversation.messages;
  const auto last_turn = std::ranges::find(turns.rbegin(), turns.rend(), "user", &Message::role);
  // Some servers number their calls from 0, so an id alone would not tell loops apart.
  turn_key_ = std::to_string(pin_key({chat.model, last_turn == turns.rend() ? "" : last_turn->content}));

  if (follows_response_) ties_.push_back({Tie::kHeldState, {response_key(chat.previous_response), true}});
  if (!chat.held_conversation.empty())
    ties_.push_back({Tie::kHeldState, {pin_key({"held", chat.held_conversation}), false}});
  if (ties_.empty() && !turns.empty() && turns.back().role == "tool")
    ties_.push_back({Tie::kToolLoop, {pin_key({"call", turn_key_, chat.tool_call}), true}});
  if (!header.empty()) ties_.push_back({Tie::kHeader, {pin_key({"header", key_name, header}), false}});
}

std::vector<Pins::Sought> Ties::sought() const {
  std::vector<Pins::Sought> all(ties_.size());
  std::ranges::transform(ties_, all.begin(), &One::sought);
  return all;
}

std::optional<std::string> Ties::take(const Pins::Found& found, const Snapshot& snapshot,
                                      Situation& situation) {
  is_unsure_ = found.may_be_stale;
  std::optional<std::string> route;
  for (std::size_t i = 0; i < ties_.size(); ++i) {
    const Tie tie = ties_[i].tie;
    const std::optional<Whereabouts>& pin = ties_[i].pin = found.pins.at(i);
    if (found.store_failed && tie == Tie::kHeldState && !pin) throw store_is_down();
    situation.has_unknown_past |= found.may_be_stale && !ties_[i].sought.is_final;
    if (!pin) continue;
    situation.confinement |= pin->confinement;
    const bool is_off = tie == Tie::kHeader && std::ranges::count(snapshot.switched_off, pin->route) > 0;
    if (is_off) ties_[i].pin.reset();
    if (is_off || situation.tie || pin->to.upstream.empty()) continue;
    situation.tie = {tie, pin->to};
    if (!pin->route.empty()) route = pin->route;
  }
  situation.follows_unknown_response =
      follows_response_ && (!situation.tie || situation.tie->first != Tie::kHeldState);
  return route;
}

void Ties::confine(Pins& pins, Confinement confinement) const {
  for (const One& one : ties_) {
    if (!one.sought.is_final) pins.confine(one.sought.key, confinement);
  }
}

// A header's pin is not moved by a passing fault of an upstream or of the store, nor by a request that names
// a model, as for a title.
void Ties::note_answer(Pins& pins, const Stop& stop, const std::string& route, bool is_auto) const {
  for (const auto& [tie, sought, pin] : ties_) {
    const bool is_placed = pin && !pin->to.upstream.empty();
    if (sought.is_final ||
        (tie == Tie::kHeader && (!is_auto || is_unsure_ || (is_placed && stop.reason == "failover"))))
      continue;
    pins.put(sought.key, {stop.to, is_placed && pin->to == stop.to ? pin->route : route});
  }
}

decltype(Consignment::on_id) Ties::note_ids(Pins& pins, const Whereabouts& known,
                                            std::shared_ptr<void> kept) const {
  return [&pins, known, kept = std::move(kept), turn_key = turn_key_, is_stored = is_stored_](
             const Stop& stop, const ReplyReader::Id& id) {
    if (!id.is_tool_call && !is_stored) return;
    pins.put(id.is_tool_call ? pin_key({"call", turn_key, id.text}) : response_key(id.text),
             {stop.to, known.route, known.confinement});
  };
}

}  // namespace turnout::serving::gateway
