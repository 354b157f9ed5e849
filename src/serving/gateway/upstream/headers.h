// Which headers cross the gateway.
#pragma once

#include <map>

#include "serving/api/keys.h"
#include "serving/gateway/settings.h"
#include "serving/http/message.h"

namespace turnout::serving::gateway {

// Keeps the server's own keys from being passed on. It removes every header and query parameter that holds
// one, also escaped or as a password of Basic authentication, and stars out such a segment of the path.
void drop_our_keys(const std::vector<Key>& keys, http::Request& request);

// The server's own keys must have been dropped from `callers`.
HeaderLines headers_for_upstream(const std::map<std::string, std::string>& callers, const Upstream& upstream,
                                 const http::Conventions& conventions = {});

// Returns the query with its "?", or an empty string.
std::string query_for_upstream(std::string_view callers, const Upstream& upstream);

// Whether a header that goes on to an upstream could have a user's words.
bool may_hold_text(const std::string& header);

// A request without a body is not screened, so under restrictions it keeps no header that may hold text.
std::map<std::string, std::string> unscreened_headers(const Settings& settings, const http::Request& request);

// The headers that may hold text, and the query, for screening.
std::vector<screen::Part> parts_of_head(const http::Request& request);

// The key to mask even in a successful reply. A short key, such as "none", may be a word of an honest answer.
std::string_view key_in_answers(const Upstream& upstream);

// Gives the response the upstream's headers, and its content type.
void add_upstreams_headers(const HeaderLines& lines, const Upstream& upstream, http::Response& response);

// Percent-encodes "%", what is not printable ASCII, and whatever is in `also`.
std::string percent_encoded(std::string_view text, std::string_view also = "");

}  // namespace turnout::serving::gateway
