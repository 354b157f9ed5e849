// One line of a JSON Lines file, or a map like it in another file. Errors start with `where`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "data/line_reader.h"
#include "data/value.h"
#include "turnout/examples.h"
#include "turnout/request.h"

namespace turnout::data {

// Throws if the line is over the limit.
void check_length(const Line& line, std::string_view where);

// Throws unless the line is a JSON object.
Value parse_row(std::string_view line, std::string_view where);

// `text` or `messages`, and `current_route`. Another key for the text rules out `messages`.
Request parse_request(const Value& row, std::string_view where, std::string_view text_key = "text");
Request parse_request_row(std::string_view line, std::string_view where);

// One row by itself: an example, or what describes a route.
std::variant<Example, RouteDetails> parse_labelled_row(std::string_view line, std::string_view where);

std::vector<Message> parse_messages(const Value& messages, std::string_view where);

// Nothing for a label that means no route.
std::optional<std::string> parse_route(const Value& label, std::string_view where);

// Throws if the file's name or its first line that is not blank shows it to be CSV or TSV.
void refuse_table(std::string_view name, std::string_view first_line);

}  // namespace turnout::data
