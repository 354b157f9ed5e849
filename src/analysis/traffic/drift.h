// Whether traffic is unlike the examples by more than chance explains, and by enough to matter.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "turnout/traffic.h"

namespace turnout::analysis {

// Reads the report's `requests` and `rejected`. `held_out` examples set the router's threshold of scope.
void test_rejection_rate(std::size_t held_out, TrafficReport& report);

struct RouteCounts {
  double examples = 0;
  double requests = 0;
};

void test_route_mix(const std::map<std::string, RouteCounts>& routes, TrafficReport& report);

}  // namespace turnout::analysis
