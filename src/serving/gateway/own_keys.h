// Keeps the server's own keys from being passed on.
#pragma once

#include "serving/http/message.h"
#include "serving/server/config.h"

namespace turnout::serving {

// Removes every header and query parameter that has one in it, also escaped or as a password of Basic
// authentication, and stars out such a segment of the path.
void drop_our_keys(const Config& config, http::Request& request);

}  // namespace turnout::serving
