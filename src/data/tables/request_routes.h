// The routes that a request brings along, and the text by which a tool is known.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/syntax/value.h"
#include "turnout/request.h"

namespace turnout::data {

// Reads the value of "routes": a list of names, of objects with a name and a description, or of tools in
// OpenAI's, Anthropic's or MCP's shape. An item that is repeated counts once. Null means that a request has
// no routes of its own, so the caller passes over it. Errors start with `where`.
std::vector<RequestRoute> parse_request_routes(const Value& routes, std::string_view where);

// Gives what is under "function" in a tool of OpenAI's chat API, and any other tool as it is.
const Value& bare_tool(const Value& tool);

// What a bare tool does and what it takes. A router recognises a tool that it was trained on by this text.
std::string describe_tool(const Value& tool);

}  // namespace turnout::data
