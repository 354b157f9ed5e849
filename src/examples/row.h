// One line of a JSON Lines file. Errors start with `where`.
#pragma once

#include <string_view>
#include <variant>

#include "examples/line_reader.h"
#include "turnout/examples.h"
#include "turnout/request.h"

namespace turnout {

// Throws if the line is over the limit.
void check_length(const Line& line, std::string_view where);

// `text` or `messages`.
Request parse_request_row(std::string_view line, std::string_view where);

// The same and `label`, which leaves the example's file and line empty; or what describes a route.
std::variant<Example, RouteDetails> parse_labelled_row(std::string_view line, std::string_view where);

// Without ASCII white space at either end.
std::string_view trim(std::string_view text);

// Throws if the file's name or its first line that is not blank shows it to be CSV or TSV.
void refuse_table(std::string_view name, std::string_view first_line);

}  // namespace turnout
