// Requests and responses, apart from the library that moves them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "serving/http/budget.h"

namespace turnout::serving::http {

struct Request {
  std::string method;
  std::vector<std::string> path;  // its segments, decoded: "/v1/routes/a%2Fb" is {"v1", "routes", "a/b"}
  std::map<std::string, std::string> query{};    // decoded
  std::map<std::string, std::string> headers{};  // by their names in lower case
  std::string body{};
  std::string raw_query{};  // as it was sent, without the "?"
  // A handler calls this before it returns, if it wants to know when the client leaves. One that only
  // closes its sending half has not left.
  std::function<std::stop_token()> watch_client = [] { return std::stop_token(); };
  std::string caller{};  // the client's address, unless ServerOptions::admit has named it
  // Its share of the server's memory. Whoever keeps what the request brought keeps this too.
  std::shared_ptr<Reservation> memory = std::make_shared<Reservation>();

  std::optional<std::string_view> header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::nullopt : std::optional<std::string_view>(found->second);
  }
};

// Fills the path and the query. Returns what is wrong with the target, if anything is.
const char* parse_target(std::string_view target, Request& request);

// Appends one line of a header. Whatever the two hold, it stays one line, without control characters.
void append_header(std::string& head, std::string_view name, std::string_view value);

// Called once with the next part of a body, or with nothing at its end. `failed` breaks the connection off.
using Deliver = std::function<void(std::string part, bool failed)>;

struct Response {
  int status = 200;
  std::string body{};
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers{};
  // If set, the body goes on in chunks: this is called for the next one whenever the last has been sent.
  std::function<void(Deliver)> more{};
};

// Called once, from any thread.
using Respond = std::function<void(Response)>;
// Called on an I/O thread, so it must not block.
using Handler = std::function<void(Request, Respond)>;

// An error in OpenAI's shape. `code` is like "not_found", and `param` names the field at fault, if one is.
Response error_response(int status, const std::string& code, const std::string& message,
                        const std::string& param = "");

using ErrorShape = decltype(&error_response);

// The answer to a request whose Reservation cannot grow.
Response short_of_memory(ErrorShape error = error_response);

// How the clients of an API send their key, and expect an error. The default is OpenAI's way.
struct Conventions {
  std::string key_header = "Authorization";
  std::string key_scheme = "Bearer ";  // what precedes the key
  ErrorShape error = error_response;
};

}  // namespace turnout::serving::http
