#include "serving/http/metrics.h"

#include <prometheus/text_serializer.h>

#include "base/utf8.h"

namespace turnout::serving::http {
namespace {

template <typename Series>
auto builder_of() {
  if constexpr (std::is_same_v<Series, prometheus::Counter>) return prometheus::BuildCounter();
  if constexpr (std::is_same_v<Series, prometheus::Gauge>) return prometheus::BuildGauge();
  if constexpr (std::is_same_v<Series, prometheus::Histogram>) return prometheus::BuildHistogram();
}

}  // namespace

template <typename Series>
Metric<Series>::Metric(prometheus::Registry& registry, const char* name, const char* help,
                       std::vector<double> buckets)
    : family_(builder_of<Series>().Name(name).Help(help).Register(registry)), buckets_(std::move(buckets)) {}

template <typename Series>
void Metric<Series>::add(Labels labels, double value) {
  if constexpr (std::is_same_v<Series, prometheus::Histogram>) {
    series(labels).Observe(value);
  } else {
    series(labels).Increment(value);
  }
}

template <typename Series>
Series& Metric<Series>::series(Labels labels) {
  std::string key;
  for (const auto& [name, value] : labels) key.append(excerpt(value, kMaxLabelBytes)) += '\n';
  const std::scoped_lock lock(mutex_);
  if (const auto known = series_.find(key); known != series_.end()) return *known->second;
  const bool is_full = series_.size() >= kMaxSeries;
  prometheus::Labels safe;
  for (const auto& [name, value] : labels)
    safe.emplace(name, is_full ? "other" : excerpt(value, kMaxLabelBytes));
  Series* added = nullptr;
  if constexpr (std::is_same_v<Series, prometheus::Histogram>) {
    added = &family_.Add(safe, buckets_);
  } else {
    added = &family_.Add(safe);
  }
  if (!is_full) series_.emplace(std::move(key), added);
  return *added;
}

template class Metric<prometheus::Counter>;
template class Metric<prometheus::Gauge>;
template class Metric<prometheus::Histogram>;

std::string to_text(const prometheus::Registry& registry) {
  return prometheus::TextSerializer().Serialize(registry.Collect());
}

}  // namespace turnout::serving::http
