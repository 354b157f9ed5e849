#include "routing/policy/scope.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace turnout::routing {
namespace {

constexpr double kRejectedShare = 0.025;
// No more rows are rejected than this, however many negatives that would catch.
constexpr double kMaxRejectedShare = 0.04;
// Most requests are in scope, so turning a share of them away costs more than letting that share of others
// in.
constexpr double kCostOfRejecting = 3;
constexpr float kRowsWorthThePrior = 10;
// The interquartile range of scope scores where there are too few to measure it.
constexpr float kPriorSpread = 0.3F;

std::size_t index_at(double share, std::size_t count) {
  return static_cast<std::size_t>(share * static_cast<double>(count));
}

// The cheapest cut between the sorted scores of rows and of negatives.
float cut_against(const std::vector<float>& inside, const std::vector<float>& outside, float spread) {
  float cut = 0;
  double least = kCostOfRejecting + 2;
  for (std::size_t rejected = 0; rejected <= index_at(kMaxRejectedShare, inside.size()); ++rejected) {
    const auto kept = std::lower_bound(outside.begin(), outside.end(), inside[rejected]);
    const double cost =
        kCostOfRejecting * static_cast<double>(rejected) / static_cast<double>(inside.size()) +
        static_cast<double>(outside.end() - kept) / static_cast<double>(outside.size());
    if (cost >= least) continue;
    least = cost;
    const float highest_caught = kept == outside.begin() ? inside[rejected] - spread : *std::prev(kept);
    cut = (highest_caught + inside[rejected]) / 2;
  }
  return cut;
}

}  // namespace

void fit_scope(std::span<const HeldOut> rows, std::optional<float> prior, Calibration& calibration) {
  std::vector<float> inside;
  std::vector<float> outside;
  for (const HeldOut& row : rows) (row.route == kNoRoute ? outside : inside).push_back(row.scores.scope);
  std::sort(inside.begin(), inside.end());
  std::sort(outside.begin(), outside.end());

  const auto count = static_cast<float>(inside.size());
  float spread = inside.empty() ? 0 : inside[inside.size() * 3 / 4] - inside[inside.size() / 4];
  float threshold = inside.empty() ? prior.value_or(0) : inside[index_at(kRejectedShare, inside.size())];
  if (prior) {
    const float trust = count / (count + kRowsWorthThePrior);
    spread = trust * spread + (1 - trust) * kPriorSpread;
    threshold = std::min(threshold, trust * threshold + (1 - trust) * *prior);
  }
  if (spread <= 1e-12F) return;
  if (!inside.empty() && !outside.empty()) {
    const float cut = cut_against(inside, outside, spread);
    threshold = prior ? std::max(threshold, cut) : cut;
  }
  calibration.scope_floor = prior || !outside.empty() ? 0 : 0.5F;
  calibration.scope_slope = 3 / spread;
  calibration.scope_midpoint = threshold;
}

void follow_scope(std::span<const float> early, std::span<const float> last, const Calibration& of_last,
                  Calibration& calibration) {
  const auto count = static_cast<double>(early.size());
  const double early_mean = std::accumulate(early.begin(), early.end(), 0.0) / count;
  const double last_mean = std::accumulate(last.begin(), last.end(), 0.0) / count;
  double covariance = 0;
  double variance = 1e-9;
  for (std::size_t i = 0; i < early.size(); ++i) {
    covariance += (early[i] - early_mean) * (last[i] - last_mean);
    variance += (early[i] - early_mean) * (early[i] - early_mean);
  }
  const double gain = std::max(covariance / variance, 1e-3);
  calibration.scope_floor = of_last.scope_floor;
  calibration.scope_slope = static_cast<float>(of_last.scope_slope * gain);
  calibration.scope_midpoint = static_cast<float>(early_mean + (of_last.scope_midpoint - last_mean) / gain);
}

}  // namespace turnout::routing
