#include "analysis/report/scale.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace turnout::analysis {
namespace {

constexpr double kMaxSteps = 6;
constexpr double kSlack = 1e-9;  // for rounding

// 1, 2 or 5 times a power of ten.
double round_step(double range) {
  const double min_step = range / kMaxSteps * (1 - kSlack);
  const double power = std::pow(10, std::floor(std::log10(min_step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= min_step) return factor * power;
  }
  return 10 * power;
}

std::vector<double> multiples(double step, double low, double high) {
  std::vector<double> found;
  const double first = std::ceil(low / step - kSlack);
  for (int i = 0; (first + i) * step <= high + step * kSlack; ++i) found.push_back((first + i) * step);
  return found;
}

bool is_power_of_two(double value) {
  int exponent = 0;
  return value >= 1 && std::frexp(value, &exponent) == 0.5;
}

}  // namespace

Scale::Scale(const Axis& axis, std::vector<double> values) : axis_(axis) {
  std::erase_if(values, [this](double value) { return !can_show(value); });
  if (axis_.low && !can_show(*axis_.low)) axis_.low.reset();
  if (values.empty()) values = {axis.log ? 1. : 0., 1};
  low_ = axis_.low.value_or(std::ranges::min(values));
  high_ = axis_.high.value_or(std::ranges::max(values));
  if (high_ - low_ <= std::abs(high_) * 1e-6) {
    const double room = low_ == 0 ? 1 : std::abs(low_) / 10;
    high_ = axis.percent && low_ == 1 ? 1 : low_ + room;
    if ((!axis_.low && low_ != 0) || high_ == low_) low_ -= room;
  }
  if (axis.log) {
    fit_log(std::ranges::all_of(values, is_power_of_two));
  } else {
    fit_linear(!axis.percent && high_ - low_ > 1 &&
               std::ranges::all_of(values, [](double value) { return value == std::round(value); }));
  }
}

void Scale::fit_linear(bool whole_numbers) {
  const double step = std::max(round_step(high_ - low_), whole_numbers ? 1. : 0.);
  if (!axis_.low) low_ = std::floor(low_ / step + kSlack) * step;
  if (!axis_.high) high_ = std::ceil(high_ / step - kSlack) * step;
  ticks_ = multiples(step, low_, high_);
}

void Scale::fit_log(bool powers_of_two) {
  const double room = std::pow(high_ / low_, 0.04);
  if (!axis_.low) low_ /= room;
  if (!axis_.high) high_ *= room;
  const double base = powers_of_two ? 2 : 10;
  const double first = std::log(low_) / std::log(base);
  const double last = std::log(high_) / std::log(base);
  const bool is_fine = !powers_of_two && last - first < 2.7;
  for (const double exponent : multiples(std::ceil((last - first) / 9), is_fine ? first - 1 : first, last)) {
    for (const double factor : {1, 2, 5}) {
      const double tick = factor * std::pow(base, exponent);
      if ((is_fine || factor == 1) && tick >= low_ * (1 - kSlack) && tick <= high_ * (1 + kSlack)) {
        ticks_.push_back(tick);
      }
    }
  }
  if (ticks_.size() < 3 && !powers_of_two) ticks_ = multiples(round_step(high_ - low_), low_, high_);
}

bool Scale::can_show(double value) const {
  return std::isfinite(value) && (!axis_.log || value > 0);
}

double Scale::position(double value) const {
  value = std::clamp(value, low_, high_);
  return axis_.log ? std::log(value / low_) / std::log(high_ / low_) : (value - low_) / (high_ - low_);
}

std::string Scale::tick_label(double tick) const {
  if (axis_.percent) return fmt::format("{:g}%", 100 * tick);
  if (std::abs(tick) >= 1e6) return fmt::format("{:g}M", tick / 1e6);
  return std::abs(tick) >= 1e4 && std::fmod(tick, 100) == 0 ? fmt::format("{:g}k", tick / 1e3)
                                                            : fmt::format("{:g}", tick);
}

std::string Scale::value_label(double value) const {
  if (axis_.percent) return fmt::format("{:.1f}%", 100 * value);
  if (std::abs(value) >= 1e6) return fmt::format("{:.4g}M", value / 1e6);
  return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace turnout::analysis
