#pragma once

#include "serving/gateway/relay.h"

namespace turnout::serving::gateway {

// Asks an upstream's model which of the best routes a request belongs to. Unlike the router's own judge it
// holds no thread while it waits. Thread-safe.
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
  struct Question;

  void send(const std::shared_ptr<const Question>& question, bool thinks, bool is_strict);

  const Settings& settings_;
  Relay& relay_;
  // What the model has turned out to need.
  std::atomic<bool> thinks_{false};
  std::atomic<bool> is_strict_{false};
};

}  // namespace turnout::serving::gateway
