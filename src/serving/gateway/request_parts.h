#pragma once

#include <vector>

#include "serving/gateway/json_walk.h"

namespace turnout::serving::gateway {

// Everything in a request's body, for screening: each string, key and number, the text of each text file, and
// a part that marks whatever cannot be read. No field is skipped for being unknown.
std::vector<screen::Part> parts_of(simdjson::ondemand::object body, const Vocabulary& vocabulary);

}  // namespace turnout::serving::gateway
