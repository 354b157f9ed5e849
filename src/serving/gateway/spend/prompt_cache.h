// Following a conversation's prompt cache from one request to the next. Clients send all its turns each time,
// so it is known by a hash of the user's, and needs no header.
#pragma once

#include "serving/gateway/pins.h"
#include "serving/gateway/protocols/chat_request.h"
#include "serving/gateway/spend/bill.h"

namespace turnout::serving::gateway {

class PromptCache {
 public:
  // `chat` has all its turns still.
  PromptCache(const Settings& settings, const ChatRequest& chat, const std::string& key_name);

  // The pin of the request before this one, if there may be one.
  const std::optional<Pins::Sought>& sought() const { return sought_; }
  void take(const std::optional<Placement>& pin);
  const std::optional<WarmCache>& warm() const { return warm_; }
  // Leaves a pin for the next request.
  void note(Pins& pins, const WarmCache& now) const;

 private:
  std::chrono::milliseconds life_;
  std::uint64_t key_;
  std::optional<Pins::Sought> sought_;
  std::optional<WarmCache> warm_;
};

}  // namespace turnout::serving::gateway
