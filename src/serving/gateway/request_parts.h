#pragma once

#include <vector>

#include "serving/gateway/json_walk.h"

namespace turnout::serving::gateway {

// Everything in a request's body, for screening: each string, key and number, the text of each file that
// is one, and a part that says so for whatever cannot be read. It knows no field that is safe to pass over.
std::vector<screen::Part> parts_of(simdjson::ondemand::object body);

}  // namespace turnout::serving::gateway
