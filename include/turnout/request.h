#pragma once

#include <cstddef>
#include <map>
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

// A route that a request brings along, such as one of an agent's tools.
struct RequestRoute {
  std::string name;
  // Without one it is the router's route of that name or, if there is none, is known by its name alone.
  std::string description{};

  bool operator==(const RequestRoute&) const = default;
};

// The limits on a request's own routes. A longer description is read up to its limit.
inline constexpr std::size_t kMaxRequestRoutes = 1000;
inline constexpr std::size_t kMaxRouteNameBytes = 256;
inline constexpr std::size_t kMaxDescriptionBytes = 4096;

// What is routed: a conversation, oldest message first. A plain text converts to one user message.
struct Request {
  std::vector<Message> messages;
  // The route that has the conversation now. A last turn that names no subject of its own stays there.
  std::optional<std::string> current_route{};
  // If set, the decision is among these alone, and the router need not have them.
  std::optional<std::vector<RequestRoute>> routes{};
  // For a router of outcomes; others ignore both. The share of the best model's quality to keep, above 0 and
  // at most 1, in place of the call's and the router's.
  std::optional<double> quality{};
  // By model: what choosing it costs besides the call, in the units of the training data, such as the loss of
  // a prompt cache. A name that the router lacks is ignored.
  std::map<std::string, double> extra_costs{};

  Request() = default;
  Request(std::string text) : messages{{"user", std::move(text)}} {}
  Request(const char* text) : Request(std::string(text)) {}
  explicit Request(std::vector<Message> conversation) : messages(std::move(conversation)) {}

  bool operator==(const Request&) const = default;
};

}  // namespace turnout
