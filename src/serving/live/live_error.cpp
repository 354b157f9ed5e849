#include "serving/live/live_error.h"

#include <algorithm>

namespace turnout::serving {

void count_outcome(RoutingCounts& counts, const std::optional<std::string>& route,
                   const std::optional<std::string>& label) {
  ++(label ? counts.examples : counts.negatives);
  if (!route) return;
  if (!label) {
    ++counts.negatives_routed;
  } else {
    ++(route == label ? counts.routed_right : counts.routed_wrong);
  }
}

namespace live {
namespace {

// Enough for an interval of a point or two, and few enough to count at each scrape of the metrics.
constexpr std::size_t kMeasuredLabels = 2000;

// Newest first.
auto latest_labels(const ResolvedLog& resolved, std::size_t limit) {
  const std::size_t count = resolved.sample_labels.size();
  return resolved.sample_labels.from(count - std::min(count, limit)) | std::views::reverse;
}

void add_label(Measurement& measured, const Entry& label, const ResolvedLog& resolved) {
  const Served& served = *label.change.served;
  count_outcome(measured.counts, served.route, label.change.route);
  measured.oldest = measured.oldest == 0 ? served.time : std::min(measured.oldest, served.time);
  measured.last_labelled = std::max(measured.last_labelled, label.time);
  if (served.time <= measured.newest) return;
  measured.newest = served.time;
  const std::int64_t known = Version::parse(served.version).value_or(Version()).entry;
  measured.learned_since =
      resolved.lessons.size() -
      resolved.lessons.partition_point([&](const AppliedEntry& lesson) { return lesson.since <= known; });
}

}  // namespace

// A label that is set aside teaches nothing, but is still true of its decision, so it counts.
LiveError measure(const View& view, std::int64_t since) {
  const ResolvedLog& resolved = view.resolved;
  std::map<std::string_view, Measurement> by_fit;
  std::unordered_set<std::string_view> counted;  // the last label of a decision holds
  for (const std::size_t place : latest_labels(resolved, kMeasuredLabels)) {
    const Entry& label = resolved.log[place]->entry;
    const Served& served = *label.change.served;
    if (resolved.resolutions[place].status != Status::kApplied || served.time < since ||
        !counted.insert(label.change.decision).second)
      continue;
    add_label(by_fit.try_emplace(served.fit, Measurement{served.fit}).first->second, label, resolved);
  }
  LiveError error{{view.snapshot->fit}};
  for (const auto& [fit, measured] : by_fit) {
    if (fit == error.current.fit) {
      error.current = measured;
    } else if (!error.earlier || measured.newest > error.earlier->newest) {
      error.earlier = measured;
      error.is_replaced = Version::parse(fit).value_or(Version()).file != view.file;
    }
  }
  return error;
}

std::unordered_set<std::string> labelled_in(const ResolvedLog& resolved, std::size_t limit) {
  std::unordered_set<std::string> ids;
  for (const std::size_t place : latest_labels(resolved, limit)) {
    const Status status = resolved.resolutions[place].status;
    if (status == Status::kApplied || status == Status::kWaiting)
      ids.insert(resolved.log[place]->entry.change.decision);
  }
  return ids;
}

}  // namespace live
}  // namespace turnout::serving
