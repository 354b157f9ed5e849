#pragma once

#include "serving/gateway/chat_request.h"
#include "serving/gateway/pins.h"
#include "serving/gateway/relay.h"

namespace turnout::serving::gateway {

// Session affinity: what ties one request to the upstream of earlier ones, and the pins that it leaves for
// later ones.
class SessionAffinity {
 public:
  // `header` is its X-Turnout-Conversation. `chat` has been through keep_what_routes().
  SessionAffinity(const ChatRequest& chat, const std::string& key_name, std::string_view header);

  std::vector<Pins::Sought> sought() const;
  // Fills in the affinity and the restrictions that were matched before, and returns the conversation's
  // current route. Throws a Refusal if an upstream holds the conversation, and the store cannot say which.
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
  bool is_unsure_ = false;  // the pins that were found may be stale
};

std::uint64_t response_key(const std::string& id);

inline api::Refusal store_is_down() {
  return {503, "store_unavailable", "",
          "the store that says which upstream holds this cannot be read; try again"};
}

}  // namespace turnout::serving::gateway
