// Where spans go, and which. docs/serving.md describes each setting.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::serving::tracing {

struct Settings {
  bool is_enabled = true;
  std::string url{};                              // to which OTLP is posted; if empty, tracing is off
  std::map<std::string, std::string> headers{};   // by names in lower case; the values are secrets
  std::string ca_file{};                          // as in StreamRequest
  std::map<std::string, std::string> resource{};  // what is said of the server, such as "service.name"
  std::optional<double> sample{};                 // the share of traces that are recorded; by default, all
  std::optional<bool> is_parent_based{};  // whether a caller's choice outranks that; by default it does

  std::size_t queue_spans = 8192;
  std::size_t batch_spans = 512;
  std::chrono::milliseconds delay{1000};      // the longest that a span waits for its batch to fill
  std::chrono::milliseconds timeout{10'000};  // of one request to the collector
  std::chrono::milliseconds backoff{1000};    // before the first retry; it doubles
  std::chrono::milliseconds flush{1000};      // the longest that stopping takes

  std::vector<std::string> notes{};  // for the log: what was wrong in the environment
};

// Whether they can go into a request as they are.
bool is_header(std::string_view name, std::string_view value);

// Fills what is not set from the OTEL_* variables. Those may be meant for another program, so what is wrong
// with them becomes a note, and never an error.
Settings with_environment(Settings settings);

}  // namespace turnout::serving::tracing
