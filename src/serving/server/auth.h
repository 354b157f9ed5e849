// Who may do what.
#pragma once

#include <variant>

#include "serving/api/services.h"
#include "serving/server/config.h"

namespace turnout::serving {

// Who is asking, by the header alone, or else the response that refuses them. With keys it asks for one.
// Without, it keeps out web pages of other origins, which could otherwise use the operator's browser to reach
// loopback.
std::variant<Author, http::Response> authorize(const Config& config, const http::Request& request,
                                               Access access);

std::vector<std::pair<std::string, std::string>> security_headers();

}  // namespace turnout::serving
