#include "serving/http/metrics.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"

namespace turnout::serving {
namespace {

std::string written(Labels labels, bool as_other) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text.append(text.empty() ? "" : ",").append(name).append("=\"");
    for (const char c : excerpt(as_other ? "other" : value, Metric::kMaxLabelBytes)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += '"';
  }
  return text;
}

}  // namespace

Metric& Metric::add(Labels labels, double value) {
  std::string key = written(labels, false);
  const std::lock_guard lock(mutex_);
  if (series_.size() >= kMaxSeries && !series_.contains(key)) key = written(labels, true);
  Series& series = series_[std::move(key)];
  series.sum += value;
  if (type_ == Type::kHistogram) {
    series.counts.resize(buckets_.size() + 1);
    ++series.counts[std::ranges::lower_bound(buckets_, value) - buckets_.begin()];
  }
  return *this;
}

std::string Metric::text() const {
  constexpr const char* kTypes[] = {"counter", "gauge", "histogram"};
  std::string text =
      fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help_, kTypes[static_cast<int>(type_)]);
  const std::lock_guard lock(mutex_);
  for (const auto& [labels, series] : series_) {
    const std::string braced = labels.empty() ? "" : "{" + labels + "}";
    if (type_ != Type::kHistogram) {
      text += fmt::format("{}{} {}\n", name_, braced, series.sum);
      continue;
    }
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < series.counts.size(); ++i) {
      count += series.counts[i];
      const std::string bound = i < buckets_.size() ? fmt::format("{}", buckets_[i]) : "+Inf";
      text += fmt::format("{}_bucket{{{}{}le=\"{}\"}} {}\n", name_, labels, labels.empty() ? "" : ",", bound,
                          count);
    }
    text += fmt::format("{0}_sum{1} {2}\n{0}_count{1} {3}\n", name_, braced, series.sum, count);
  }
  return text;
}

}  // namespace turnout::serving
