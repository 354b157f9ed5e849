// Request bodies that come compressed.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>

#include "serving/http/fair_queue.h"
#include "serving/http/message.h"

namespace turnout::serving::http {

enum class Encoding { kIdentity, kGzip, kZstd };

// Reads the value of Content-Encoding. Gives nothing unless such a body can be unpacked.
std::optional<Encoding> encoding_named(std::string_view header);
Response unknown_encoding(std::string_view header, ErrorShape error);
// The refusal of a body that is compressed, though its header does not say so.
std::optional<Response> undeclared_encoding(std::string_view body, ErrorShape error);

struct PackedBody {
  std::string bytes;
  Encoding encoding;
  std::size_t limit;                    // of its size once it is unpacked
  std::shared_ptr<Reservation> memory;  // it is left at `memory_per_byte` times that size
  std::size_t memory_per_byte;
  ErrorShape error;
};

// The plain body, or the request's refusal.
using Unpacked = std::variant<std::string, Response>;

// Each slice of this task takes about a millisecond at most, whatever the body holds.
std::unique_ptr<Task> unpacking(PackedBody body, std::stop_token stop, std::function<void(Unpacked)> done);

// Gives the request this body, and takes out the headers that held only for the packed one.
void set_unpacked_body(Request& request, std::string body);

}  // namespace turnout::serving::http
