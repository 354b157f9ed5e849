// One line of a JSON Lines file, or a map like it in another file. Errors start with `where`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/syntax/value.h"
#include "turnout/request.h"

namespace turnout::data {

inline constexpr std::string_view kRowAdvice = R"(write one object a line, such as {"text": "..."})";

// Throws unless the line is a JSON object.
Value parse_row(std::string_view line, std::string_view where);

// Reads `text` or `messages`, `current_route` and `routes`. Another key for the text rules out `messages`.
Request parse_request(const Value& row, std::string_view where, std::string_view text_key = "text");
// Reads only `current_route` and `routes`.
void parse_request_keys(const Value& row, std::string_view where, Request& request);
Request parse_request_row(std::string_view line, std::string_view where);

std::vector<Message> parse_messages(const Value& messages, std::string_view where);
// The reverse, under the key "messages".
Value messages_value(const std::vector<Message>& messages);

// Gives nothing for a label that means no route.
std::optional<std::string> parse_route(const Value& label, std::string_view where);

}  // namespace turnout::data
