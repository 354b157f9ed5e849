// Keeps the server's own keys from being passed on.
#pragma once

#include "serving/api/keys.h"
#include "serving/http/message.h"

namespace turnout::serving::gateway {

// Removes every header and query parameter that holds one of `keys`, also escaped or as a password of Basic
// authentication, and stars out such a segment of the path.
void drop_our_keys(const std::vector<Key>& keys, http::Request& request);

}  // namespace turnout::serving::gateway
