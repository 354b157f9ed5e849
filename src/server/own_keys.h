// Keeps the server's own keys from being passed on.
#pragma once

#include "http/message.h"
#include "server/config.h"

namespace turnout::server {

// Whether one is anywhere in the text, as it is. The time does not tell how much of a key was guessed.
bool holds_our_key(const Config& config, std::string_view text);

// Removes every header and query parameter that has one in it, also escaped or as a password of Basic
// authentication, and stars out such a segment of the path.
void drop_our_keys(const Config& config, http::Request& request);

}  // namespace turnout::server
