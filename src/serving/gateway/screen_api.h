#pragma once

#include "serving/gateway/gateway.h"

namespace turnout::serving::gateway {

// The admins' endpoints under /v1/screen. Each may throw a Refusal, and none blocks.
void screen_request(Gateway& gateway, http::Request request, const Author& author,
                    const http::Respond& respond);
void list_cleared(Gateway& gateway, const http::Request& request, const Author& author,
                  const http::Respond& respond);
void clear_matches(Gateway& gateway, const http::Request& request, const Author& author,
                   const http::Respond& respond);
void restore_match(Gateway& gateway, const http::Request& request, const Author& author,
                   const http::Respond& respond);

// The parts of a request's body in any protocol, or of anything else as one user's message.
std::vector<screen::Part> parts_to_screen(std::string_view text);

}  // namespace turnout::serving::gateway
