#pragma once

#include <string>
#include <vector>

#include "analysis/report/plots.h"

namespace turnout::analysis {

// An axis fitted to its values, with round ticks.
class Scale {
 public:
  Scale(const Axis& axis, std::vector<double> values);

  bool can_show(double value) const;
  // Returns a position from 0 to 1. A value beyond an end is at that end.
  double position(double value) const;

  const std::vector<double>& ticks() const { return ticks_; }
  std::string tick_label(double tick) const;
  std::string value_label(double value) const;

 private:
  void fit_linear(bool whole_numbers);
  void fit_log(bool powers_of_two);

  Axis axis_;
  double low_ = 0;
  double high_ = 1;
  std::vector<double> ticks_;
};

}  // namespace turnout::analysis
