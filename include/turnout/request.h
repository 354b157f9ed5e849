#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace turnout {

struct Message {
  std::string role;  // "user", "assistant", "system" and so on
  std::string content;

  bool operator==(const Message&) const = default;
};

// What is routed: a conversation, oldest message first. A plain text converts to one user message.
struct Request {
  std::vector<Message> messages;
  // The route that has the conversation now. A last turn that names no subject of its own stays there.
  std::optional<std::string> current_route{};

  Request() = default;
  Request(std::string text) : messages{{"user", std::move(text)}} {}
  Request(const char* text) : Request(std::string(text)) {}
  explicit Request(std::vector<Message> conversation) : messages(std::move(conversation)) {}

  bool operator==(const Request&) const = default;
};

}  // namespace turnout
