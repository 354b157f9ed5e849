// The APIs of LLM servers that the gateway relays. All that is particular to one is in one file, such as
// openai.cpp, which defines its Protocol. The rest of the gateway knows only this table.
#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "serving/gateway/protocols/api.h"
#include "serving/http/message.h"

namespace turnout::serving::gateway {

class BodyReader;
struct Field;

// What a field of a reply holds.
enum class ReplyField {
  kOther,
  kId,         // the id of the object that it is in
  kCallId,     // the id of a tool call
  kToolCalls,  // objects whose ids are those of tool calls
  kItems,      // objects that a later request may name by their ids
  kSealed,     // a string that only its maker can read
  kArguments,  // of a tool call; the names inside are the tool's own
  kReply,      // the reply itself, inside an event of a stream
  kOpening,    // the same before its text, so its count of output is not the last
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
  Names texts;    // even a single word in one is screened as a text of its own
  Names media;    // in a turn, they hold or point to something that is not text
  Names sealed;   // an upstream made them from what it was sent before, and only it can read them
  Names schemas;  // in a turn, the names inside them are a tool's own, so "image" there is no image
  // Top-level fields that may hold a text as token ids.
  Names tokenized{};
};

// A method and a path of a protocol.
struct Operation {
  enum class Kind {
    kAnswer,     // a model answers it, at a price
    kCompact,    // the same, but the answer is a shorter conversation, and it takes no other parameters
    kCount,      // it goes where its answer would, but is free and leaves no trace
    kKeep,       // an upstream adds its body to a conversation that it holds, or starts one
    kFindReply,  // these two have no body, and go to the upstream that holds what their path names
    kFindConversation,
    kWebSocket,  // it is declined, so that the client falls back on HTTP
  };

  std::string method;
  std::string path;  // it follows /v1 here, and an upstream's base URL; its second segment may be "{id}"
  Kind kind = Kind::kAnswer;

  bool has_answer() const { return kind == Kind::kAnswer || kind == Kind::kCompact; }
  bool has_id() const { return path.find("{id}") != std::string::npos; }
};

struct Protocol {
  Api api;
  std::vector<Operation> operations;
  std::string span_name = "chat";  // these two are in OpenTelemetry's words
  std::string provider = "openai";
  http::Conventions conventions{};  // toward clients and upstreams alike
  std::string marker_header{};      // only its clients send this, which tells them apart on a shared path
  const Vocabulary& vocabulary;
  // Reads a top-level field of a request, other than "model".
  void (*read_field)(const Field& field, BodyReader& reader);
  ReplyField (*reply_field)(std::string_view name);
  // A model as its list has it, and that list.
  nlohmann::json (*model_json)(const std::string& name, const std::string& owner);
  nlohmann::json (*list_json)(nlohmann::json models);
  std::string models_query{};       // that asks for the whole list
  std::string effort_field{};       // where a reasoning effort goes, as a JSON pointer; empty if nowhere
  bool needs_model = true;          // or else a request without one is for `auto`
  bool is_routed = true;            // false if one model's answer cannot stand in for another's
  bool stores_replies = false;      // unless the request says otherwise
  bool counts_cache_apart = false;  // its count of input leaves out what the cache read and wrote
  // If a stream may refuse its prompt after it has begun: whether these events have yet to show if it will.
  bool (*is_preamble)(std::string_view events) = nullptr;
};

// With these fields, LiteLLM, OpenRouter and Anthropic let a request choose where else it goes.
inline constexpr std::array kRedirections{
    "fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "models", "api_base", "base_url"};

const Protocol& openai_chat();
const Protocol& openai_responses();
const Protocol& openai_completions();
const Protocol& openai_embeddings();
const Protocol& anthropic_messages();

// In the order of Api.
inline auto protocols() {
  return std::array{&openai_chat(), &openai_responses(), &openai_completions(), &openai_embeddings(),
                    &anthropic_messages()};
}

// The protocol whose marker the request has, or null.
const Protocol* marked_protocol(const http::Request& request);

constexpr std::int64_t tokens_in(std::size_t bytes) {
  constexpr std::size_t kBytesOfToken = 4;
  return static_cast<std::int64_t>((bytes + kBytesOfToken - 1) / kBytesOfToken);
}

// A sealed string or an item's id is known by this hash of its start. It is stored, so it must not change.
inline constexpr std::size_t kMaxIdBytes = 4096;
std::uint64_t item_hash(std::string_view text);

}  // namespace turnout::serving::gateway
