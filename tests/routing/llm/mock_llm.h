#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/mock_server.h"

namespace turnout::test {

// A chat completion that used 100 tokens and wrote 7.
inline MockReply says(std::string_view answer, std::string_view finish_reason = "stop") {
  std::string escaped;
  for (const char c : answer) {
    if (c == '"' || c == '\\' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return {.body = fmt::format(R"({{"choices":[{{"message":{{"content":"{}"}},"finish_reason":"{}"}}],)"
                              R"("usage":{{"prompt_tokens":100,"completion_tokens":7}}}})",
                              escaped, finish_reason)};
}

// A failure after which a client may try again at once.
inline MockReply busy(int status = 503) {
  return {status, {{"Retry-After", "0"}}, R"({"error":{"message":"overloaded"}})"};
}

// Gives the replies in turn, and then the last again and again.
inline MockServer::Handler in_turn(std::vector<MockReply> replies) {
  return [replies = std::move(replies), next = std::size_t{0}](const MockRequest&) mutable {
    return next + 1 < replies.size() ? replies[next++] : replies.back();
  };
}

}  // namespace turnout::test
