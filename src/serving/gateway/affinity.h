#pragma once

#include "serving/gateway/chat_request.h"
#include "serving/gateway/pins.h"
#include "serving/gateway/relay.h"

namespace turnout::serving::gateway {

// What ties one request to earlier ones, and the pins that it leaves for later ones.
class SessionAffinity {
 public:
  // `header` is its X-Turnout-Conversation. `chat` has been through keep_what_routes().
  SessionAffinity(const ChatRequest& chat, Protocol protocol, const std::string& key_name,
                  const std::string& header);

  std::vector<Pins::Sought> sought() const;
  // Fills in the affinity and what was matched before, and returns the route that the conversation is on.
  // Throws a Refusal if the store alone could say where it is held.
  std::optional<std::string> take(const Pins::Found& found, const Snapshot& snapshot,
                                  RoutingContext& context);

  void confine(Pins& pins, Confinement confinement) const;
  void note_answer(Pins& pins, const Target& target, const std::string& route, bool is_auto) const;
  decltype(UpstreamRequest::on_id) note_ids(Pins& pins, const Placement& known,
                                            std::shared_ptr<void> kept) const;

 private:
  struct Link {
    Affinity affinity;
    Pins::Sought sought;
    std::optional<Placement> pin{};
  };

  std::vector<Link> links_;  // the strongest first
  std::string turn_key_;
  bool follows_response_;
  bool is_stored_;
  bool is_unsure_ = false;  // of what the store says
};

std::uint64_t response_key(const std::string& id);

}  // namespace turnout::serving::gateway
