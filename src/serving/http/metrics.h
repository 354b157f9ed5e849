// Prometheus metrics whose labels may hold users' text.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <initializer_list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace turnout::serving::http {

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Further series of a metric are counted together, with "other" for each label.
inline constexpr std::size_t kMaxSeries = 20'000;
// A longer label is cut. Control characters are written as a terminal shows them.
inline constexpr std::size_t kMaxLabelBytes = 200;

// A metric with all its series. The registry outlives it. Thread-safe.
template <typename Series>
class Metric {
 public:
  Metric(prometheus::Registry& registry, const char* name, const char* help,
         std::vector<double> buckets = {});

  // For a histogram, `value` is one observation. Every call gives the same names of labels, in the same
  // order.
  void add(Labels labels, double value = 1);

 private:
  Series& series(Labels labels);

  prometheus::Family<Series>& family_;
  const std::vector<double> buckets_;
  std::mutex mutex_;
  // By the labels' values. The family's own lookup allocates a map and a series on every call.
  std::unordered_map<std::string, Series*> series_;
};

using Counter = Metric<prometheus::Counter>;
using Gauge = Metric<prometheus::Gauge>;
using Histogram = Metric<prometheus::Histogram>;

std::string to_text(const prometheus::Registry& registry);

}  // namespace turnout::serving::http
