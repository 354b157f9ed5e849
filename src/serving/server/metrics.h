#pragma once

#include "serving/http/metrics.h"

namespace turnout::serving {

// What the server counts as it happens. Service::metrics() adds what it reads at each scrape.
struct Metrics {
  prometheus::Registry registry;
  http::Counter requests{registry, "turnout_requests_total", "Responses, by endpoint and status."};
  http::Histogram latency{
      registry,
      "turnout_request_seconds",
      "From a whole request to the start of its response.",
      {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}};
  http::Counter decisions{registry, "turnout_decisions_total",
                          "Decisions; the route is empty unless routed."};
  http::Histogram certainty{registry,
                            "turnout_decision_certainty",
                            "The certainty of decisions.",
                            {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}};
  http::Counter declined{registry, "turnout_declined_total", "Requests that declined a route."};
  http::Histogram batches{
      registry, "turnout_batch_texts", "Texts routed in one pass.", {1, 2, 4, 8, 16, 32, 64, 256}};
  http::Counter overload{registry, "turnout_overload_total", "Work refused by a full queue."};
  http::Counter changes{registry, "turnout_changes_total", "Changes stored, by kind."};
};

}  // namespace turnout::serving
