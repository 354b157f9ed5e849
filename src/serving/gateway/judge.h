#pragma once

#include <atomic>

#include "routing/llm/chat.h"
#include "serving/gateway/upstream/relay.h"

namespace turnout::serving::gateway {

// Puts the router's JudgeQuestion to an upstream's model through the relay, so that no thread is held while
// it waits. Thread-safe.
class Judge {
 public:
  // The route that was chosen, if one was. A failure chooses none.
  using Done = std::function<void(std::optional<std::string>)>;

  Judge(const Settings& settings, Relay& relay) : settings_(settings), relay_(relay) {}

  bool hears(const Decision& decision, const RoutingContext& context) const;
  // `outgoing` has the caller's headers and its stop token.
  void ask(const Snapshot& snapshot, const Request& request, const Decision& decision,
           UpstreamRequest outgoing, Done done);

 private:
  struct Hearing;

  void send(const std::shared_ptr<const Hearing>& hearing, const routing::ChatExchange& so_far);

  const Settings& settings_;
  Relay& relay_;
  std::atomic<routing::Dialect> dialect_;  // what the model has turned out to need
};

}  // namespace turnout::serving::gateway
