// OpenAI's Chat Completions and Responses. Clients and servers mix their shapes, so both have one reader of
// turns and one vocabulary.
#include "base/utf8.h"
#include "serving/gateway/json_walk.h"
#include "serving/gateway/protocol.h"

namespace turnout::serving::gateway {
namespace {

const Vocabulary& openai_vocabulary() {
  static const Vocabulary vocabulary{
      .words =
          split("additionalProperties arguments array assistant auto boolean call_id content data default"
                " description developer enum file file_data filename format function function_call "
                "function_call_output functions id image_url images include_usage input input_audio "
                "input_file input_image input_text instructions integer items json_schema "
                "max_completion_tokens max_output_tokens max_tokens message messages metadata model name "
                "number object output output_text parameters prediction prompt properties reasoning "
                "refusal required response_format role schema stop store stream stream_options strict "
                "string summary system temperature text tool tool_call_id tool_calls tool_choice tools "
                "top_p type url user variables",
                ' '),
      .turns = {"messages", "input"},
      .instructions = {"instructions"},
      .templates = {"prompt"},
      .definitions = {"tools", "functions", "response_format", "text", "tool_choice"},
      .texts = {"content", "text", "input", "instructions", "output", "arguments"},
      .media = {"input_audio", "audio", "audio_url", "video", "video_url", "file_id", "file_url"},
      .sealed = {"encrypted_content", "signature", "thought_signature"}};
  return vocabulary;
}

void read_turn(Value& turn, ChatRequest& request) {
  std::vector<Message>& messages = request.conversation.messages;
  Message message;
  if (!is(turn, Type::object)) {
    message.role = "user";
    read_content({"", turn}, &message.content, request);
    return messages.push_back(std::move(message));
  }
  std::string type;
  std::string call;
  each_field(turn.get_object(), [&](std::string_view name, Value& value) {
    if (name == "role") {
      message.role = string_in(value);
    } else if (name == "type") {
      type = string_in(value);
      request.has_images |= media_of(type) == screen::Check::kImages;
    } else if (name == "call_id" || name == "tool_call_id") {
      call = string_in(value);
    } else {
      read_content({name, value}, name == "content" ? &message.content : nullptr, request);
    }
  });
  if (message.role == "tool" || message.role == "function" || type.ends_with("_call_output")) {
    request.has_tools = true;
    request.tool_call = std::move(call);
    messages.push_back({"tool", ""});
  } else if (message.role == "user" || message.role == "assistant") {
    messages.push_back(std::move(message));
  }
}

void read_tools(const Field& field, ChatRequest& request) {
  if ((field.name != "tools" && field.name != "functions") || !is(field.value, Type::array)) return;
  simdjson::ondemand::array tools = field.value.get_array();
  request.has_tools |= !tools.is_empty().value();
}

void read_chat_field(const Field& field, ChatRequest& request) {
  field.name == "messages" ? read_turns(field, read_turn, request) : read_tools(field, request);
}

void read_responses_field(const Field& field, ChatRequest& request) {
  const auto& [name, value] = field;
  if (name == "input") {
    read_turns(field, read_turn, request);
  } else if (name == "previous_response_id") {
    request.previous_response = string_in(value);
  } else if (name == "store" && is(value, Type::boolean)) {
    request.is_stored = value.get_bool().value();
  } else if (name == "conversation" && is(value, Type::object)) {
    each_field(value.get_object(), [&](std::string_view key, Value& id) {
      if (key == "id") request.held_conversation = string_in(id);
    });
  } else if (name == "conversation") {
    request.held_conversation = string_in(value);
  } else {
    read_tools(field, request);
  }
}

ReplyField openai_reply_field(std::string_view name) {
  if (name == "id") return ReplyField::kId;
  if (name == "call_id") return ReplyField::kCallId;
  if (name == "tool_calls") return ReplyField::kToolCalls;
  if (name == "response") return ReplyField::kReply;
  if (name == "usage") return ReplyField::kUsage;
  if (name == "prompt_tokens" || name == "input_tokens") return ReplyField::kInputTokens;
  if (name == "completion_tokens" || name == "output_tokens") return ReplyField::kOutputTokens;
  if (name == "prompt_tokens_details" || name == "input_tokens_details") return ReplyField::kInputDetails;
  // OpenAI's names come first. DeepSeek has its own, and LiteLLM passes on Anthropic's.
  constexpr std::array kCached{"cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"};
  constexpr std::array kWritten{"cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens"};
  if (is_among(name, kCached)) return ReplyField::kCachedTokens;
  if (is_among(name, kWritten)) return ReplyField::kWrittenTokens;
  constexpr std::array kTexts{"content", "delta", "arguments", "refusal", "reasoning", "reasoning_content"};
  return is_among(name, kTexts) ? ReplyField::kText : ReplyField::kOther;
}

}  // namespace

const Protocol& openai_chat() {
  static const Protocol protocol{.path = "/chat/completions",
                                 .turns_field = "messages",
                                 .vocabulary = openai_vocabulary(),
                                 .read_field = read_chat_field,
                                 .reply_field = openai_reply_field};
  return protocol;
}

const Protocol& openai_responses() {
  static const Protocol protocol{
      .path = "/responses",
      .turns_field = "input",
      .stored_reply_calls = {{"GET", ""}, {"DELETE", ""}, {"POST", "/cancel"}, {"GET", "/input_items"}},
      .vocabulary = openai_vocabulary(),
      .read_field = read_responses_field,
      .reply_field = openai_reply_field};
  return protocol;
}

}  // namespace turnout::serving::gateway
