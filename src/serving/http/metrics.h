// Prometheus's text format. Debian has prometheus-cpp only as a shared library, and loading that would add
// 0.2 ms to the start of every command.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::serving {

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// A metric with all its series. Thread-safe.
class Metric {
 public:
  enum class Type { kCounter, kGauge, kHistogram };
  // Further series are counted together, with "other" for each label.
  static constexpr std::size_t kMaxSeries = 20'000;
  // A longer label is cut. Control characters are written as a terminal shows them.
  static constexpr std::size_t kMaxLabelBytes = 200;

  Metric(const char* name, Type type, const char* help, std::vector<double> buckets = {})
      : name_(name), type_(type), help_(help), buckets_(std::move(buckets)) {}

  // For a histogram, one observation.
  Metric& add(Labels labels, double value = 1);
  std::string text() const;

 private:
  struct Series {
    double sum = 0;
    std::vector<std::uint64_t> counts;  // one for each bucket, and one for the rest
  };

  const char* name_;
  Type type_;
  const char* help_;
  std::vector<double> buckets_;
  mutable std::mutex mutex_;
  std::map<std::string, Series> series_;  // by their labels, as written
};

// What is counted as it happens.
struct Metrics {
  using enum Metric::Type;

  Metric requests{"turnout_requests_total", kCounter, "Responses, by endpoint and status."};
  Metric latency{"turnout_request_seconds",
                 kHistogram,
                 "From a whole request to the start of its response.",
                 {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}};
  Metric decisions{"turnout_decisions_total", kCounter, "Decisions; the route is empty unless routed."};
  Metric batches{
      "turnout_batch_texts", kHistogram, "Texts routed in one pass.", {1, 2, 4, 8, 16, 32, 64, 256}};
  Metric overload{"turnout_overload_total", kCounter, "Work refused by a full queue."};
  Metric changes{"turnout_changes_total", kCounter, "Changes stored, by kind."};
};

}  // namespace turnout::serving
