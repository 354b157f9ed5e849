// The parts of HTTP's text that Beast leaves to its user.
#pragma once

#include <string_view>

#include "serving/http/message.h"

namespace turnout::serving::http {

// Fills the path and the query. Returns what is wrong with the target, if anything is.
const char* parse_target(std::string_view target, Request& request);

// Appends one line of a header. Whatever the two hold, it stays one line, without control characters.
void append_header(std::string& head, std::string_view name, std::string_view value);

}  // namespace turnout::serving::http
