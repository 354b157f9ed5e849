// An HTTP/1.1 server. Boost is slow to compile, so it stays behind this header.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>

#include "serving/http/message.h"

namespace turnout::serving::http {

inline constexpr std::size_t kMaxHeaderBytes = 16 << 10;
inline constexpr std::size_t kMaxHeaderLines = 256;

struct Limits {
  std::size_t body_bytes = 2 << 20;
  std::size_t connections = 1024;
  std::chrono::milliseconds idle{75'000};      // between requests; longer than load balancers' usual minute
  std::chrono::milliseconds request{30'000};   // from a request's first byte to its last
  std::chrono::milliseconds response{30'000};  // for the client to take a response, or one chunk of it
};

// What becomes of a request whose header has been read.
struct Admission {
  std::optional<Response> refusal{};        // if set, it is sent at once, and the body is never kept
  std::string caller{};                     // if empty, the client's address
  std::optional<std::size_t> body_bytes{};  // in place of Limits::body_bytes
  std::size_t memory_per_byte = 1;          // the bytes of its Reservation for each byte of its body
  ErrorShape error = error_response;        // of the refusals that the server itself makes from here on
};

struct ServerOptions {
  std::string host = "127.0.0.1";  // an IP address, or "localhost"
  int port = 0;                    // 0: any that is free
  Limits limits{};
  // These are added to every response that does not set them itself.
  std::vector<std::pair<std::string, std::string>> headers{};
  // These are called on the I/O thread: the first with the status of an error that no handler gave.
  std::function<void(int status)> on_refusal = [](int /*status*/) {};
  std::function<void(std::size_t open)> on_connections = [](std::size_t /*open*/) {};
  std::function<void(const std::string& line)> log = [](const std::string& /*line*/) {};
  std::function<Admission(const Request&)> admit = [](const Request& /*head*/) { return Admission(); };
  std::shared_ptr<Budget> memory{};  // for the requests' Reservations, which otherwise have no limit
};

// These take what ServerOptions::host does, and are false for anything else.
bool is_address(const std::string& host);
bool is_loopback(const std::string& host);

// Serves on one thread of its own. The handler sees HEAD as GET. A Respond or Deliver may outlive the server,
// and one that is dropped without a call counts as a failure.
class Server {
 public:
  Server(ServerOptions options, Handler handler);  // throws if it cannot listen
  ~Server();                                       // breaks off whatever is left

  int port() const;
  // Stops accepting, and waits for the requests in flight. Returns false if the time ran out first.
  bool drain(std::chrono::milliseconds timeout);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace turnout::serving::http
