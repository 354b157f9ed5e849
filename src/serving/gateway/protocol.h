// The APIs of LLM servers that the gateway relays. All that is particular to one is in one file, such as
// openai.cpp, which defines its Protocol. The rest of the gateway knows only this table.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "serving/http/message.h"

namespace turnout::serving::gateway {

struct ChatRequest;
struct Field;  // of a request's body; see json_walk.h

// What a field of a reply holds.
enum class ReplyField {
  kOther,
  kId,         // the id of the object that it is in
  kCallId,     // the id of a tool call
  kToolCalls,  // objects whose ids are those of tool calls
  kReply,      // the reply itself, inside an event of a stream
  kUsage,
  kInputTokens,
  kOutputTokens,
  kInputDetails,  // inside the usage; it holds the next two, which the input tokens include
  kCachedTokens,
  kWrittenTokens,
  kText,  // a string that the model wrote
};

// What screening needs to know of a protocol's names. It reads a field of any other name too.
struct Vocabulary {
  using Names = std::vector<std::string_view>;

  // The protocol's own keys and constants. They say nothing of the user, so they are not screened, and only
  // they may appear in a part's place, which is logged.
  Names words;
  // Top-level fields.
  Names turns;
  Names instructions;
  Names templates;  // their variables may hold media, as turns do
  Names definitions;
  // Fields at any depth.
  Names texts;   // even a single word in one is screened as a text of its own
  Names media;   // in a turn, they hold or point to something that is not text
  Names sealed;  // an upstream made them from what it was sent before, and only it can read them
};

struct Protocol {
  std::string path;         // it follows /v1 here, and an upstream's base URL
  std::string turns_field;  // the top-level field with the conversation
  // If an upstream stores replies, the methods and paths that reach one. They follow `path` and "/{id}".
  std::vector<std::pair<std::string, std::string>> stored_reply_calls{};
  http::Conventions conventions{};  // toward clients and upstreams alike
  const Vocabulary& vocabulary;
  // Reads a top-level field of a request, other than "model".
  void (*read_field)(const Field& field, ChatRequest& request);
  ReplyField (*reply_field)(std::string_view name);
};

const Protocol& openai_chat();
const Protocol& openai_responses();

inline auto protocols() {
  return std::array{&openai_chat(), &openai_responses()};
}

}  // namespace turnout::serving::gateway
