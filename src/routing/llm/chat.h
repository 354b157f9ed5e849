// OpenAI's chat completions, as pure functions: the caller sends the bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "turnout/decision.h"

namespace turnout::routing {

struct Chat {
  std::string system;
  std::string user;
  double temperature = 0;
  int max_tokens = 0;  // of the answer alone
};

// What a model turns out to need. Its name does not tell, so this is learned from its replies.
struct Dialect {
  bool thinks = false;  // it spends tokens before it answers, and needs room for them
  bool strict = false;  // it refuses "temperature" and "max_tokens", as OpenAI's reasoning models do

  bool operator==(const Dialect&) const = default;
};

struct ChatReply {
  std::string answer;    // without any thinking
  bool cut_off = false;  // by the limit on tokens
  std::optional<TokenUsage> usage{};
};

struct ChatRefusal {
  std::string message;  // as it came, so neither printable nor short; may be empty
  bool wants_strict_dialect = false;
};

// Throws a UsageError unless `base_url` is a plain http or https URL, with no place for a secret.
std::string completions_url(const std::string& base_url);

// An empty `model` is left out, for servers that have only one.
std::string chat_body(const Chat& chat, const std::string& model, Dialect dialect = {});

// Nothing unless `body` is a chat completion.
std::optional<ChatReply> read_chat_reply(std::string_view body);
ChatRefusal read_chat_refusal(std::string_view body);

// One chat, through as many requests as it takes to find the model's dialect. Each request after the first
// turns on one of its switches, so there are three at most.
class ChatExchange {
 public:
  enum class Step {
    kSendAgain,    // in the new dialect()
    kAnswered,     // reply() has the answer, and the usage of all the requests
    kOutOfTokens,  // the model was still thinking at the limit
    kFailed,       // an error, or something that is not a chat completion
  };

  explicit ChatExchange(Dialect dialect) : dialect_(dialect) {}

  // Takes the response to the chat_body() in dialect().
  Step receive(int status, std::string_view body);
  Dialect dialect() const { return dialect_; }
  const ChatReply& reply() const { return reply_; }

 private:
  Dialect dialect_;
  ChatReply reply_;
};

void add_usage(const std::optional<TokenUsage>& part, std::optional<TokenUsage>& total);

}  // namespace turnout::routing
