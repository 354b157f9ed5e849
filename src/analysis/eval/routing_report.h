// Routed right, stopped and wrong among routed, in the words and under the keys that all reports share.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/json.h"
#include "turnout/evaluation.h"

namespace turnout::analysis {

struct RoutingFigure {
  std::optional<Rate> RoutingScores::* rate;
  const char* name;
  const char* key;      // of its count in JSON; rate_key() gives that of its share
  const char* meaning;  // follows "12 of 14"
  const char* if_absent;
};

inline constexpr std::array<RoutingFigure, 3> kRoutingFigures{{
    {&RoutingScores::routed_right, "routed right", "routed_right",
     "requests that have a route were sent to it", "no request here has a route"},
    {&RoutingScores::stopped, "stopped", "stopped", "requests of no route were not routed",
     "add requests that belong to no route, labelled oos"},
    {&RoutingScores::wrong_among_routed, "wrong among routed", "wrong_among_routed",
     "routed requests went where they do not belong", "nothing was routed"},
}};

std::string rate_key(const RoutingFigure& figure);

// "85.7%" and "60.1% to 96.0%", or a dash for none.
std::string share_cell(const std::optional<Rate>& rate);
std::string interval_cell(const std::optional<Rate>& rate);

// The interval widened to whole percents, for a table with many: "60-96", or a dash for none.
std::string short_interval_cell(const std::optional<Rate>& rate);

// "12 of 14 requests of no route were not routed", or why there is no rate.
std::string meaning_of(const RoutingFigure& figure, const std::optional<Rate>& rate);

// Each figure's count, rate and interval, and `balanced`.
OrderedJson routing_json(const RoutingCounts& counts);

}  // namespace turnout::analysis
