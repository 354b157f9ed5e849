// Who may do what.
#pragma once

#include <variant>

#include "server/config.h"
#include "server/services.h"

namespace turnout::server {

// Who is asking, or else the response that refuses them. With keys it asks for one. Without, it keeps out web
// pages of other origins, which could otherwise use the operator's browser to reach loopback.
std::variant<Author, http::Response> admit(const Config& config, const http::Request& request, Access access);

// Removes every header that holds one of the server's keys, so that none is passed on.
void drop_our_keys(const Config& config, http::Request& request);

std::vector<std::pair<std::string, std::string>> security_headers();

}  // namespace turnout::server
