#include "analysis/traffic/drift.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

namespace turnout::analysis {
namespace {

// Training sets the threshold so that at most this share of its held-out examples is rejected.
constexpr double kRejectedByDesign = 0.04;
constexpr std::size_t kMinHeldOut = 10;

// An end of Wilson's interval, `z` deviations out: the upper for a positive `z`.
double wilson_bound(double share, std::size_t count, double z) {
  const auto n = static_cast<double>(count);
  return (share + z * z / (2 * n) + z * std::sqrt(share * (1 - share) / n + z * z / (4 * n * n))) /
         (1 + z * z / n);
}

// Wilson and Hilferty's cube root makes a chi-square about normal.
double deviations_of(double chi_square, double freedom) {
  const double variance = 2 / (9 * freedom);
  return (std::cbrt(chi_square / freedom) - 1 + variance) / std::sqrt(variance);
}

}  // namespace

void test_rejection_rate(std::size_t held_out, TrafficReport& report) {
  constexpr double kDeviations = 2.33;  // 99%, for the threshold and for the traffic alike
  if (held_out < kMinHeldOut) return;
  report.expected_rejected = wilson_bound(kRejectedByDesign, held_out, kDeviations);
  const double share = static_cast<double>(report.rejected) / static_cast<double>(report.requests);
  report.rejection_drifted = wilson_bound(share, report.requests, -kDeviations) > *report.expected_rejected;
}

// The examples are a sample too, so a few of them promise little about the mix.
void test_route_mix(const std::map<std::string, RouteCounts>& routes, TrafficReport& report) {
  constexpr double kMixDeviations = 3.1;  // 99.9%
  constexpr double kMinDistance = 0.1;    // beyond what chance gives
  constexpr double kRouteDeviations = 4;  // since each of many routes gets a try
  constexpr double kMinRatio = 2;
  RouteCounts all;
  for (const auto& [name, counts] : routes) {
    all.examples += counts.examples;
    all.requests += counts.requests;
  }
  if (all.examples == 0 || all.requests == 0) return;

  double distance = 0;
  double by_chance = 0;
  double chi_square = 0;
  double freedom = -1;
  for (const auto& [name, counts] : routes) {
    // A route with only a name or a description has no share to keep.
    const double pooled = (counts.examples + counts.requests) / (all.examples + all.requests);
    if (counts.examples == 0 || pooled == 1) continue;
    const double before = counts.examples / all.examples;
    const double now = counts.requests / all.requests;
    const double scale = 1 / all.examples + 1 / all.requests;
    const double gap = std::abs(now - before);
    const double deviation = std::sqrt(pooled * (1 - pooled) * scale);
    distance += gap / 2;
    by_chance += deviation / std::sqrt(2 * std::numbers::pi);
    chi_square += gap * gap / (pooled * scale);
    ++freedom;
    // On the arcsine scale the deviation holds for small counts too.
    const double surprise =
        2 * std::abs(std::asin(std::sqrt(now)) - std::asin(std::sqrt(before))) / std::sqrt(scale);
    const bool is_large = std::max(before, now) >= kMinRatio * std::min(before, now) || gap >= kMinDistance;
    if (is_large && std::min(surprise, gap / deviation) >= kRouteDeviations)
      report.shifts.push_back({name, before, now});
  }
  std::ranges::stable_sort(report.shifts, std::greater(), [](const RouteShift& shift) {
    return std::abs(shift.traffic_share - shift.example_share);
  });
  report.mix_distance = distance;
  report.mix_drifted = !report.shifts.empty() || (freedom > 0 && distance - by_chance >= kMinDistance &&
                                                  deviations_of(chi_square, freedom) >= kMixDeviations);
}

}  // namespace turnout::analysis
