#include "serving/gateway/protocols/protocol.h"

#include "base/hash.h"

namespace turnout::serving::gateway {

const Protocol* marked_protocol(const http::Request& request) {
  for (const Protocol* protocol : protocols()) {
    if (request.headers.contains(protocol->marker_header)) return protocol;
  }
  return nullptr;
}

std::uint64_t item_hash(std::string_view text) {
  return fast_hash(text.substr(0, kMaxIdBytes), 0);
}

}  // namespace turnout::serving::gateway
