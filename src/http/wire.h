// The parts of HTTP's text that Beast leaves to its user.
#pragma once

#include <string_view>

#include "http/message.h"

namespace turnout::http {

// Fills the path and the query. False unless it starts with "/" and its escapes are whole.
bool parse_target(std::string_view target, Request& request);

// Appends one line of a header. Whatever the two hold, it stays one line of printable ASCII.
void append_header(std::string& head, std::string_view name, std::string_view value);

}  // namespace turnout::http
