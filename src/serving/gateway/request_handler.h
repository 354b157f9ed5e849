#pragma once

#include "serving/gateway/chat_request.h"
#include "serving/gateway/gateway.h"

namespace turnout::serving::gateway {

// Takes one request through the gateway. Call it from the request's handler; it does not block.
void handle_request(Gateway& gateway, const Protocol& protocol, http::Request request, const Author& author,
                    http::Respond respond);

}  // namespace turnout::serving::gateway
