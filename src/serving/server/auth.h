// Who may do what.
#pragma once

#include <variant>

#include "serving/api/services.h"
#include "serving/server/config.h"

namespace turnout::serving {

// Returns who is asking, judged by the header alone, or else the response that refuses them. A server with
// keys asks for one. A server without keys keeps out web pages of other origins, which could otherwise use
// the operator's browser to reach loopback.
std::variant<Author, http::Response> authorize(const Config& config, const http::Request& request,
                                               Access access, const http::Conventions& conventions = {});

std::vector<std::pair<std::string, std::string>> security_headers();

}  // namespace turnout::serving
