// OpenAI's API in front of several models. docs/gateway.md says what it does.
#pragma once

#include "serving/gateway/judge.h"
#include "serving/gateway/pins.h"
#include "serving/gateway/screen.h"
#include "serving/server/config.h"

namespace turnout::serving::gateway {

// What its requests share. All of it is thread-safe.
struct Gateway {
  // Throws if the settings do not fit the routers.
  Gateway(const Config& whole, Services& given, const Log& log);

  // A place among Settings::max_requests for as long as it is kept. Throws a Refusal if there is none.
  std::shared_ptr<void> admit(const std::string& caller);
  // Ends its threads. It can still be called, and then drops what it is given.
  void stop();
  std::string metrics() const;

  const Config& config;
  const Settings& settings;
  Services& services;
  http::Budget in_flight;
  Metric refusals{"turnout_gateway_refusals_total", Metric::Type::kCounter, "Requests sent to no upstream."};
  Metric confined{"turnout_gateway_confined_total", Metric::Type::kCounter, "Requests that were confined."};
  Pins pins;
  Screen screen;
  Relay relay;
  Judge judge;
};

// Without a gateway, they say how to get one.
std::vector<Endpoint> endpoints_of(Gateway* gateway);
bool takes_large_body(const http::Request& request);

}  // namespace turnout::serving::gateway
