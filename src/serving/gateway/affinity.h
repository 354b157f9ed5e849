#pragma once

#include "serving/api/refusal.h"
#include "serving/gateway/pins.h"
#include "serving/gateway/routing_context.h"
#include "serving/live/live_router.h"

namespace turnout::serving::gateway {

// The id that a client gives all requests of a conversation, and that of one agent in it. Either may be
// empty.
struct Session {
  std::string id{};
  std::string thread{};
  // Agents do side jobs in a session, such as finding it a title, which must not move it. This tells them
  // apart, and is empty for the usual request.
  std::string alias{};
};

Session session_of(const http::Request& request, const ChatRequest& chat);
// Its Session::alias. A side job names another model, which a rule routes, or has an empty list of tools.
std::string alias_of(const http::Request& request, const ChatRequest& chat, const RoutingContext& context);

// Session affinity: what ties one request to the upstream of earlier ones, and the pins that it leaves for
// later ones.
class SessionAffinity {
 public:
  // `chat` has been through keep_what_routes().
  SessionAffinity(const ChatRequest& chat, const std::string& key_name, const Session& session);

  std::vector<Pins::Sought> sought() const;
  // Fills in the affinity, the items' makers and the restrictions that were matched before. The first of the
  // pins are those that were sought. Throws a Refusal if an upstream holds the conversation, and the store
  // cannot say which.
  void take(const Pins::Found& found, const Settings& settings, const Snapshot& snapshot,
            RoutingContext& context);

  void confine(Pins& pins, Confinement confinement) const;
  // `target` has accepted the request. Its route is the one that the conversation now has.
  void note_answer(Pins& pins, const Settings& settings, const RoutingContext& context,
                   const Target& target) const;
  // The part of every later pin's key that tells this turn's tool calls from others.
  const std::string& turn_key() const { return turn_key_; }

 private:
  struct Link {
    Affinity::Kind kind;
    Pins::Sought sought;
    const char* field = "";  // that names what an upstream holds
    bool is_parent = false;  // the request shares what that one has matched, but has its own model
    std::optional<Placement> pin{};
  };

  std::size_t unsought_items() const;
  void take_items(const Settings& settings, std::span<const std::optional<Placement>> pins,
                  RoutingContext& context) const;

  std::vector<Link> links_;  // the strongest first
  std::vector<MadeItem> items_;
  std::string turn_key_;
  bool is_in_tool_loop_;
  bool is_unsure_ = false;  // the pins that were found may be stale
};

std::uint64_t response_key(const std::string& id);
std::uint64_t conversation_key(const std::string& id);
std::uint64_t call_key(const std::string& turn_key, const std::string& id);
std::uint64_t item_key(std::uint64_t item_hash);

inline api::Refusal store_is_down() {
  return {503, "store_unavailable", "",
          "the store that says which upstream holds this cannot be read; try again"};
}

}  // namespace turnout::serving::gateway
