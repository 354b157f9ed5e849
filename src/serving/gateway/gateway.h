// An LLM server's API in front of several models. docs/gateway.md says what it does.
#pragma once

#include "serving/api/keys.h"
#include "serving/gateway/judge.h"
#include "serving/gateway/pins.h"
#include "serving/gateway/restrictions/screen.h"
#include "serving/gateway/spend/meter.h"

namespace turnout::serving::gateway {

// The state that the gateway's requests share. Thread-safe.
struct Gateway {
  // Throws if the settings do not fit the routers. All but `log` outlive it.
  Gateway(const Settings& given_settings, const std::vector<Key>& given_keys, Services& given_services,
          prometheus::Registry& registry, const http::Log& log);

  // Takes one of Settings::max_requests slots until the result is released. Throws a Refusal if none is free.
  std::shared_ptr<void> admit(const std::string& caller);
  // Ends its threads. It can still be called, and then drops what it is given.
  void stop();

  const Settings& settings;
  const std::vector<Key>& keys;  // the server's own, which must not reach an upstream
  Services& services;
  http::Budget in_flight;
  http::Counter refusals;
  http::Counter confined;
  http::Counter screened;
  Pins pins;
  Screen screen;
  Accounts accounts;  // a reply that the relay still has is billed when that is destroyed
  Relay relay;
  Judge judge;
};

// If `gateway` is null, each endpoint answers with how to start one.
std::vector<Endpoint> endpoints_of(Gateway* gateway);

// One request to an endpoint of the gateway.
struct Call {
  Gateway& gateway;
  http::Request request;
  std::string key_name;
  http::Respond respond;
  tracing::Context trace{};  // of the request's own span
};

// Whether it only asks what would become of it. Throws a Refusal if that is not clear.
bool is_dry_run(const http::Request& request);
// The operation's path, with the ids of the request's.
std::string upstream_path(const Operation& operation, const http::Request& request);

// The handlers run on the I/O thread. Each may throw a Refusal, and none blocks.
void handle_request(Call& call, const Protocol& protocol, const Operation& operation);  // request_handler.cpp
void list_models(const Call& call);                                                     // models_list.cpp
// The admins' endpoints under /v1/screen, in screen_api.cpp.
void screen_request(Call& call);
void list_cleared(const Call& call);
void clear_matches(const Call& call);
void restore_match(const Call& call);

}  // namespace turnout::serving::gateway
