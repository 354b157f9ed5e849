#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "base/net/http_client.h"
#include "routing/llm/chat.h"
#include "turnout/llm.h"

namespace turnout::routing {

// Sends chats to one endpoint, and blocks. Any number of threads may use one at once.
class LlmClient {
 public:
  struct Limits {
    double timeout;  // in seconds, unless the endpoint has its own
    int retries;     // after 408, 429, 5xx or a broken connection
  };

  // Reads the key. Throws a UsageError for a bad URL or time-out, or a named variable that is not set.
  LlmClient(const LlmEndpoint& endpoint, Limits limits);

  // Throws an Error, which never holds the key, unless an answer comes within the time-out.
  ChatReply ask(const Chat& chat) const;

 private:
  using Clock = std::chrono::steady_clock;

  HttpResponse post(const std::string& body, Clock::time_point deadline) const;
  [[noreturn]] void fail_with(const HttpResponse& response) const;

  std::string url_;
  std::string origin_;
  std::string model_;
  std::string key_variable_;
  std::string key_;
  Clock::duration timeout_;
  int retries_;
  mutable std::atomic<Dialect> dialect_;
};

}  // namespace turnout::routing
