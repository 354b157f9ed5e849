#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace turnout::inline base {

// Headers in their order, with names in lower case.
using HeaderLines = std::vector<std::pair<std::string, std::string>>;

struct StreamLimits {
  std::chrono::milliseconds connect{5'000};
  std::chrono::milliseconds first_byte{600'000};  // of the body, from the start
  std::chrono::milliseconds stall{300'000};       // between later ones, while there is room for them
};

struct StreamRequest {
  std::string method;
  std::string url;
  HeaderLines headers{};
  std::optional<std::string> body{};
  StreamLimits limits{};
  std::string ca_file{};  // the only certificates to trust; if empty, those that HttpClient trusts
  std::stop_token stop{};
};

struct StreamFailure {
  enum class Cause { kUnreachable, kTls, kTimeout, kBroken, kCancelled };

  Cause cause;
  std::string message;  // it has nothing of the request or the response
};

// "unreachable", "tls", "timeout", "broken" or "cancelled".
std::string_view name_of(StreamFailure::Cause cause);

// All that has arrived since the last part. A failure comes alone, after the bytes that preceded it.
struct StreamPart {
  std::string bytes{};
  bool is_last = false;
  std::optional<StreamFailure> failure{};
};

// A response on its way. Dropping it before its end closes the connection.
class ResponseStream {
 public:
  using Receive = std::function<void(StreamPart)>;

  virtual ~ResponseStream() = default;

  // One call at a time. `receive` is called once, here or on the client's thread, and must not block or
  // throw. While nobody reads, no more than about 160 KiB is taken from the server.
  virtual void read(Receive receive) = 0;
  // These two are valid once a part without a failure has been received.
  virtual int status() const = 0;
  virtual const HeaderLines& headers() const = 0;
};

// Runs any number of HTTP/1.1 exchanges on one thread, and keeps their connections for the next. It follows
// no redirect, and decompresses what comes compressed. It uses HttpClient's proxies, but not for loopback.
// Thread-safe.
class StreamingClient {
 public:
  StreamingClient();
  ~StreamingClient();

  std::unique_ptr<ResponseStream> send(StreamRequest request);
  // Cancels every exchange. From then on no Receive is called, and streams may outlive the client.
  void stop();

  class Loop;

 private:
  std::shared_ptr<Loop> loop_;
};

}  // namespace turnout::inline base
