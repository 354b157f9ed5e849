// The rules for the names and details of routes, which training, learning and loading share.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/examples.h"

namespace turnout::routing {

// Throws for a name that is empty or not UTF-8. The error names the place of `source`.
void check_route_name(const std::string& name, const Example& source);
// Throws for details that are out of range, or that belong to none of the sorted `routes`.
void check_details(const RouteDetails& detail, std::span<const std::string> routes);
// Returns a route's metadata on one line. Throws unless it is empty or a JSON object.
std::string checked_metadata(const std::string& json, const std::string& route);

// Whether these details make a route where no example does. A bare demand for confidence beside examples does
// not, because a typo in its name would leave the real route unguarded.
bool makes_a_route(const RouteDetails& detail, bool beside_examples);
// Copies whatever `given` sets, except its description and tools.
void update_details(const RouteDetails& given, RouteDetails& kept);
// The same, and it records in `learned_keys` what that has changed.
void learn_details(const RouteDetails& given, RouteDetails& kept);
// What lessons have set, in the form that update_details() takes.
RouteDetails learned_part(const RouteDetails& details);
// What update_details() would copy, by key, as texts that can be compared. A min_confidence of 0 is empty.
std::map<std::string, std::string> values_of(const RouteDetails& details);
// Each route's min_confidence as the thresholds hold it, with 0 for none.
std::vector<float> min_confidences(std::span<const RouteDetails> routes);
// Writes "resetPassword" or "billing/refund_2" as words, for a route that has nothing but its name.
std::string spelled_out(std::string_view name);

// Names an example in an error: "data.jsonl:7", or the start of its text if it came from no file.
std::string place_of(const Example& example);

}  // namespace turnout::routing
