#include "serving/gateway/affinity.h"

#include <algorithm>
#include <utility>

#include "serving/gateway/made_items.h"
#include "serving/gateway/places.h"

namespace turnout::serving::gateway {
namespace {

// So that one request can neither keep the store busy nor crowd out others' pins. Older items are taken to be
// of the same maker as the oldest of these.
constexpr std::size_t kMaxSoughtItems = 1024;
constexpr std::size_t kMaxAdoptedItems = 256;

std::string first_header(const http::Request& request, std::initializer_list<const char*> names,
                         const std::string& otherwise) {
  for (const char* name : names) {
    if (const std::string_view value = request.header(name).value_or(""); !value.empty())
      return std::string(value);
  }
  return otherwise;
}

bool has_pin(const MadeItem& item) {
  return item.kind != MadeItem::Kind::kPlainThought;
}

}  // namespace

// Ours comes first, and then Claude Code's and Codex's. A proxy in between may have dropped those.
Session session_of(const http::Request& request, const ChatRequest& chat) {
  Session session{
      first_header(request,
                   {"x-turnout-conversation", "x-claude-code-session-id", "session-id", "session_id"},
                   chat.session),
      first_header(request, {"x-claude-code-agent-id", "thread-id"}, chat.thread)};
  if (session.id.empty()) std::swap(session.id, session.thread);
  if (session.thread == session.id) session.thread.clear();
  return session;
}

std::string alias_of(const http::Request& request, const ChatRequest& chat, const RoutingContext& context) {
  const bool is_renamed = context.ruling.routes_named;
  const bool lists_no_tools = !chat.has_tools && std::ranges::count(chat.fields, "tools", &Member::name) > 0;
  const bool is_aside = lists_no_tools && context.is_new_turn && !request.header("x-turnout-conversation");
  return (is_renamed ? chat.model : "") + (is_aside ? " aside" : "");
}

std::uint64_t response_key(const std::string& id) {
  return pin_key({"response", id});
}

std::uint64_t conversation_key(const std::string& id) {
  return pin_key({"held", id});
}

std::uint64_t call_key(const std::string& turn_key, const std::string& id) {
  return pin_key({"call", turn_key, id});
}

std::uint64_t item_key(std::uint64_t item_hash) {
  return pin_key({"item", std::to_string(item_hash)});
}

SessionAffinity::SessionAffinity(const ChatRequest& chat, const std::string& key_name, const Session& session)
    : items_(chat.items),
      is_in_tool_loop_(!chat.conversation.messages.empty() &&
                       chat.conversation.messages.back().role == "tool") {
  const std::vector<Message>& turns = chat.conversation.messages;
  const auto last_turn = std::ranges::find(turns.rbegin(), turns.rend(), "user", &Message::role);
  // Some servers number their calls from 0, so an id alone would not tell loops apart.
  turn_key_ = std::to_string(pin_key({chat.model, last_turn == turns.rend() ? "" : last_turn->content}));

  if (!chat.previous_response.empty())
    links_.push_back(
        {Affinity::Kind::kHeldState, {response_key(chat.previous_response), true}, "previous_response_id"});
  if (!chat.held_conversation.empty())
    links_.push_back({Affinity::Kind::kHeldState,
                      {conversation_key(chat.held_conversation), false, true},
                      "conversation"});
  if (links_.empty() && is_in_tool_loop_)
    links_.push_back({Affinity::Kind::kToolLoop, {call_key(turn_key_, chat.tool_call), true}});
  if (session.id.empty()) return;
  bool is_parent = false;
  const auto add_session = [&](std::uint64_t key) {
    links_.push_back({Affinity::Kind::kSession, {key, false}, "", std::exchange(is_parent, true)});
  };
  if (!session.thread.empty())
    add_session(pin_key({"header", key_name, session.id, session.thread, session.alias}));
  if (!session.alias.empty()) add_session(pin_key({"header", key_name, session.id, "", session.alias}));
  add_session(pin_key({"header", key_name, session.id}));
}

std::size_t SessionAffinity::unsought_items() const {
  const auto count = static_cast<std::size_t>(std::ranges::count_if(items_, has_pin));
  return count - std::min(count, kMaxSoughtItems);
}

std::vector<Pins::Sought> SessionAffinity::sought() const {
  std::vector<Pins::Sought> all(links_.size());
  std::ranges::transform(links_, all.begin(), &Link::sought);
  for (const MadeItem& item : items_) {
    if (has_pin(item)) all.push_back({item_key(item.hash), true});
  }
  const auto items = all.begin() + std::ssize(links_);
  all.erase(items, items + static_cast<std::ptrdiff_t>(unsought_items()));
  return all;
}

void SessionAffinity::take(const Pins::Found& found, const Settings& settings, const Snapshot& snapshot,
                           RoutingContext& context) {
  is_unsure_ = found.may_be_stale;
  for (std::size_t i = 0; i < links_.size(); ++i) {
    Link& link = links_[i];
    link.pin = found.pins.at(i);
    if (found.store_failed && link.kind == Affinity::Kind::kHeldState && !link.pin) throw store_is_down();
    context.has_unknown_past |= found.may_be_stale && !link.sought.is_final;
    if (link.pin) context.confinement |= link.pin->confinement;
    if (link.pin &&
        (link.pin->to.upstream.empty() || (link.kind == Affinity::Kind::kSession &&
                                           std::ranges::count(snapshot.switched_off, link.pin->route) > 0)))
      link.pin.reset();
    if (link.pin && !context.affinity && !link.is_parent)
      context.affinity = {link.kind, link.pin->to, link.pin->route};
    if (link.kind == Affinity::Kind::kHeldState && !context.has(Affinity::Kind::kHeldState) &&
        context.unknown_state.empty())
      context.unknown_state = link.field;
  }
  take_items(settings, std::span(found.pins).subspan(links_.size()), context);
  // The call's own pin may be missing, as when a client has given the call another id.
  if (is_in_tool_loop_ && context.affinity && !context.has(Affinity::Kind::kHeldState))
    context.affinity->kind = Affinity::Kind::kToolLoop;
}

void SessionAffinity::take_items(const Settings& settings, std::span<const std::optional<Placement>> pins,
                                 RoutingContext& context) const {
  const Placement* latest = nullptr;
  bool has_one_from_session = false;
  bool has_unknown_content = false;
  const std::size_t unsought = unsought_items();
  std::size_t index = 0;
  for (const MadeItem& item : items_) {
    Provenance& one = context.items.emplace_back(item);
    if (!has_pin(item)) continue;
    const std::optional<Placement>& made = pins[std::max(index++, unsought) - unsought];
    const bool is_placed = made && !made->to.upstream.empty();
    context.has_unknown_past |= is_unsure_ && !made;
    has_unknown_content |= !is_placed && item.kind == MadeItem::Kind::kSealedContent;
    if (!made) continue;
    context.confinement |= made->confinement;
    // A thought whose pin has no place was cut before, or its maker has left the configuration.
    if (is_placed || item.kind == MadeItem::Kind::kSealedThought) one.maker = made->to;
    if (!is_placed) continue;
    if (item.kind == MadeItem::Kind::kSealedThought) context.signers.insert(made->to.upstream);
    latest = &*made;
    has_one_from_session |= context.affinity && context.affinity->to.upstream == made->to.upstream;
  }
  // Codex gives a sub-agent its task as ciphertext from a call of its parent's. A parent that has been
  // confined may have moved since.
  const auto parent =
      std::ranges::find_if(links_, [](const Link& link) { return link.is_parent && link.pin; });
  if (!context.affinity && latest == nullptr && has_unknown_content && context.confinement == 0 &&
      parent != links_.end())
    latest = &*parent->pin;
  const bool is_tied = latest != nullptr && is_tied_to(settings, context, latest->to.upstream);
  const bool is_outranked =
      context.affinity && (!context.has(Affinity::Kind::kSession) || has_one_from_session);
  if (latest != nullptr && !is_outranked && (!context.affinity || is_tied))
    context.affinity = {Affinity::Kind::kSealed, latest->to, latest->route};
}

void SessionAffinity::confine(Pins& pins, Confinement confinement) const {
  for (const Link& one : links_) {
    if (!one.sought.is_final) pins.confine(one.sought.key, confinement);
  }
}

// A session's pin is moved only by a user's turn that was routed, or by a restriction. It is not moved by a
// passing fault of an upstream or of the store, nor down by a rule.
void SessionAffinity::note_answer(Pins& pins, const Settings& settings, const RoutingContext& context,
                                  const Target& target) const {
  const bool is_placed = context.model == settings.auto_name && !is_unsure_ && target.reason != "failover" &&
                         target.reason != "tool_loop";
  for (const Link& link : links_) {
    const bool is_down =
        target.reason == "rule" && link.pin && is_stronger(settings, link.pin->to, target.to).value_or(false);
    const bool stays = link.kind == Affinity::Kind::kSession && (!is_placed || is_down);
    if (!link.sought.is_final && !link.is_parent && !stays)
      pins.put(link.sought.key, {target.to, target.route});
  }
  // An item that the gateway did not see made is taken to be of the first upstream that accepts it.
  const Destination before = context.affinity && !target.drops_unknown ? context.affinity->to : Destination();
  std::size_t left = is_unsure_ ? 0 : kMaxAdoptedItems;
  for (auto one = context.items.rbegin(); one != context.items.rend() && left > 0; ++one) {
    if (one->maker || !has_pin(one->item)) continue;
    pins.put(item_key(one->item.hash),
             {goes_to(settings, context, *one, target) ? target.to : before, target.route});
    --left;
  }
}

}  // namespace turnout::serving::gateway
