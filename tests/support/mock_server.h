#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/net/http_client.h"
#include "support/support.h"

namespace turnout::test {

struct MockRequest {
  std::string method;
  std::string target;
  HttpHeaders headers;
  std::string body{};

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct MockReply {
  int status = 200;
  HttpHeaders headers{};
  std::string body{};
  std::optional<std::size_t> cut_after{};  // hangs up after this much of the body
  bool silent = false;                     // sends nothing, and waits for the client to hang up
};

// The reply of a file server that honours "Range: bytes=N-".
MockReply serve_bytes(const MockRequest& request, const std::string& contents);

// A port of 127.0.0.1 that refuses connections, and that nobody else can take meanwhile.
class LoopbackPort {
 public:
  LoopbackPort();
  ~LoopbackPort();
  LoopbackPort(const LoopbackPort&) = delete;
  LoopbackPort& operator=(const LoopbackPort&) = delete;

  int socket() const { return socket_; }
  const std::string& url() const { return url_; }

 private:
  ScopedEnv no_proxy_{"no_proxy", "*"};
  int socket_;
  std::string url_;
};

// Answers one request a connection, one connection at a time.
class MockServer {
 public:
  using Handler = std::function<MockReply(const MockRequest&)>;

  explicit MockServer(Handler handler);
  ~MockServer();
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;

  const std::string& url() const { return port_.url(); }
  // Those since the last call.
  std::vector<MockRequest> take_requests();

 private:
  void answer(int connection);

  LoopbackPort port_;
  Handler handler_;
  std::mutex mutex_;
  std::vector<MockRequest> requests_;
  std::thread thread_;
};

}  // namespace turnout::test
