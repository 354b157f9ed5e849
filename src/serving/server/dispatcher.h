#pragma once

#include <variant>

#include "serving/api/services.h"
#include "serving/server/config.h"
#include "serving/server/metrics.h"

namespace turnout::serving {

// Finds the endpoint of each request, authorizes the request, and counts its response.
class Dispatcher {
 public:
  // The label of requests that reached no endpoint.
  static constexpr const char* kNoEndpoint = "none";

  Dispatcher(std::vector<Endpoint> endpoints, const Config& config, Metrics& metrics, http::Log log);

  // Decides from its header alone whether a request will reach an endpoint, and whose it is.
  http::Admission admit(const http::Request& head) const;
  void handle(http::Request request, http::Respond respond) const;

 private:
  struct Entry {
    Endpoint endpoint;
    std::vector<std::string> segments;
    std::string label;  // "POST /v1/route"
  };

  const Entry* entry_of(const http::Request& request) const;
  std::variant<Author, http::Response> check(const Entry* entry, const http::Request& request) const;
  void count(const Entry* entry, int status, double seconds) const;
  http::Response no_endpoint(const http::Request& request) const;

  std::vector<Entry> entries_;
  const Config& config_;
  Metrics& metrics_;
  http::Log log_;
};

}  // namespace turnout::serving
