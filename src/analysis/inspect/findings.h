// The advice and the traffic report, in the form that the terminal and the page share.
#pragma once

#include <vector>

#include "analysis/report/sections.h"
#include "turnout/advice.h"
#include "turnout/traffic.h"

namespace turnout::analysis {

std::vector<Section> sections_of(const Advice& advice, const Limits& limits);
std::vector<Section> sections_of(const TrafficReport& report, const Limits& limits);

}  // namespace turnout::analysis
