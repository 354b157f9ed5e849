// OpenAI's Chat Completions, Responses, Completions and Embeddings. Clients and servers mix their shapes, so
// all have one reader of turns and one vocabulary.
#include "base/json.h"
#include "base/utf8.h"
#include "serving/gateway/protocols/body_reader.h"

namespace turnout::serving::gateway {
namespace {

const Vocabulary& openai_vocabulary() {
  static const Vocabulary vocabulary{
      .words =
          split("additionalProperties additional_tools arguments array assistant auto boolean call_id "
                "client_metadata content custom custom_tool_call custom_tool_call_output data default "
                "encrypted_content include namespace parallel_tool_calls prompt_cache_key suffix summary_text"
                " description developer enum file file_data filename format function function_call "
                "function_call_output functions id image_url images include_usage input input_audio "
                "input_file input_image input_text instructions integer items json_schema "
                "max_completion_tokens max_output_tokens max_tokens message messages metadata model name "
                "number object output output_text parameters prediction prompt properties reasoning "
                "refusal required response_format role schema stop store stream stream_options strict "
                "string summary system temperature text tool tool_call_id tool_calls tool_choice tools "
                "top_p type url user variables",
                ' '),
      .turns = {"messages", "input", "items"},
      .instructions = {"instructions", "prompt", "suffix"},
      .templates = {"prompt"},
      .definitions = {"tools", "functions", "response_format", "text", "tool_choice"},
      .texts = {"content", "text", "input", "instructions", "output", "arguments", "prompt"},
      .media = {"input_audio", "audio", "audio_url", "video", "video_url", "file_id", "file_url"},
      .sealed = {"encrypted_content", "signature", "thought_signature"},
      .schemas = {"tools", "arguments"},
      .tokenized = {"input", "prompt"}};
  return vocabulary;
}

void note_item(const Block& item, BodyReader& reader) {
  using Kind = MadeItem::Kind;
  if (item.type == "reasoning" && !item.is_sealed) {
    // With neither ciphertext nor text, it is the id of what the upstream has stored.
    const bool is_stored = item.content.empty() && !item.id.empty();
    reader.add_item(is_stored ? Kind::kSealedThought : Kind::kPlainThought, item.id, item.at);
  } else if (item.type == "item_reference" || (item.type.empty() && item.role.empty() && !item.id.empty())) {
    reader.add_item(Kind::kSealedContent, item.id);
  } else if ((item.type == "tool_search_output" || item.type == "mcp_approval_response") &&
             !item.call.empty()) {
    reader.add_item(Kind::kReadable, item.call);
  } else if (item.type == "tool_search_call" && !item.id.empty()) {
    reader.add_item(Kind::kReadable, item.id);
  }
}

void take_turn(const Block& turn, BodyReader& reader) {
  if (!turn.is_object) return reader.add_message("user", {&turn, 1});
  note_item(turn, reader);
  if (turn.role == "tool" || turn.role == "function" || turn.type.ends_with("_output") ||
      turn.type == "mcp_approval_response") {
    reader.add_result(turn.call.empty() ? turn.id : turn.call);
  } else if (turn.role == "user" || turn.role == "assistant") {
    reader.add_message(turn.role, {&turn, 1});
  }
}

// A key for the cache is often shared by many users' conversations, but not if it is a UUID, as Codex's is.
void read_session(const Field& field, ChatRequest& request) {
  const auto& [name, value] = field;
  if (name == "prompt_cache_key") {
    constexpr std::size_t kUuidBytes = 36;
    const std::string_view key = string_in(value);
    const bool is_uuid = key.size() == kUuidBytes && std::ranges::count(key, '-') == 4 &&
                         key.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
    if (is_uuid && request.session.empty()) request.session = key;
  } else if (is(value, Type::object)) {
    each_field(value.get_object(), [&](std::string_view key, Value& id) {
      if (key == "session_id") request.session = string_in(id);
      if (key == "thread_id") request.thread = string_in(id);
    });
  }
}

void read_chat_field(const Field& field, BodyReader& reader) {
  field.name == "messages" ? reader.read_turns(field, take_turn) : reader.read_tools(field);
}

void read_responses_field(const Field& field, BodyReader& reader) {
  const auto& [name, value] = field;
  ChatRequest& request = reader.request;
  if (name == "input" || name == "items") {
    reader.read_turns(field, take_turn);
  } else if (name == "previous_response_id") {
    request.previous_response = string_in(value);
  } else if (name == "store" && is(value, Type::boolean)) {
    request.is_stored = value.get_bool().value();
  } else if (name == "background") {
    request.is_polled = is_true(value);
  } else if (name == "conversation") {
    request.held_conversation = is(value, Type::object) ? string_at(value, "id") : string_in(value);
  } else if (name == "prompt") {
    request.has_held_prompt = !string_at(value, "id").empty();
  } else if (name == "prompt_cache_key" || name == "client_metadata") {
    read_session(field, request);
  } else {
    reader.read_tools(field);
  }
}

// A batch of prompts has one model, which its first chooses.
void read_completions_field(const Field& field, BodyReader& reader) {
  if (field.name != "prompt") return;
  Block prompt{.text = string_in(field.value)};
  if (is(field.value, Type::array)) {
    for (Value item : field.value.get_array()) {
      if (prompt.text.empty()) prompt.text = string_in(item);
    }
  }
  reader.add_message("user", {&prompt, 1});
}

void read_no_field(const Field& /*field*/, BodyReader& /*reader*/) {}

ReplyField openai_reply_field(std::string_view name) {
  if (name == "id") return ReplyField::kId;
  if (name == "call_id") return ReplyField::kCallId;
  if (name == "tool_calls") return ReplyField::kToolCalls;
  if (name == "output" || name == "item") return ReplyField::kItems;
  if (is_among(name, openai_vocabulary().sealed)) return ReplyField::kSealed;
  if (name == "response") return ReplyField::kReply;
  if (name == "usage") return ReplyField::kUsage;
  if (name == "prompt_tokens" || name == "input_tokens") return ReplyField::kInputTokens;
  if (name == "completion_tokens" || name == "output_tokens") return ReplyField::kOutputTokens;
  if (name == "prompt_tokens_details" || name == "input_tokens_details") return ReplyField::kInputDetails;
  // OpenAI's names come first. DeepSeek has its own, and LiteLLM passes on Anthropic's.
  constexpr std::array<std::string_view, 3> kCached{"cached_tokens", "prompt_cache_hit_tokens",
                                                    "cache_read_input_tokens"};
  constexpr std::array<std::string_view, 3> kWritten{"cache_write_tokens", "cache_creation_tokens",
                                                     "cache_creation_input_tokens"};
  if (is_among(name, kCached)) return ReplyField::kCachedTokens;
  if (is_among(name, kWritten)) return ReplyField::kWrittenTokens;
  if (name == "arguments") return ReplyField::kArguments;
  constexpr std::array<std::string_view, 5> kTexts{"content", "delta", "refusal", "reasoning",
                                                   "reasoning_content"};
  return is_among(name, kTexts) ? ReplyField::kText : ReplyField::kOther;
}

ReplyField completions_reply_field(std::string_view name) {
  return name == "text" ? ReplyField::kText : openai_reply_field(name);
}

// A response that does not fit its model is created, and then fails.
bool has_no_output_yet(std::string_view events) {
  constexpr std::array kLater{"\"response.output_", "\"response.completed\"", "\"response.failed\"",
                              "\"response.incomplete\"", "\"response.queued\""};
  return std::ranges::none_of(kLater, [&](const char* type) { return events.find(type) != events.npos; });
}

Json model_json(const std::string& name, const std::string& owner) {
  return {{"id", name}, {"object", "model"}, {"created", 0}, {"owned_by", owner}};
}

Json list_json(Json models) {
  return {{"object", "list"}, {"data", std::move(models)}};
}

Protocol openai_protocol(Api api, const std::string& path, decltype(Protocol::read_field) read_field) {
  return {.api = api,
          .operations = {{"POST", path}},
          .vocabulary = openai_vocabulary(),
          .read_field = read_field,
          .reply_field = openai_reply_field,
          .model_json = model_json,
          .list_json = list_json};
}

}  // namespace

const Protocol& openai_chat() {
  static const Protocol protocol = [] {
    Protocol chat = openai_protocol(Api::kChat, "/chat/completions", read_chat_field);
    chat.effort_field = "/reasoning_effort";
    return chat;
  }();
  return protocol;
}

const Protocol& openai_responses() {
  static const Protocol protocol = [] {
    using Kind = Operation::Kind;
    Protocol responses = openai_protocol(Api::kResponses, "/responses", read_responses_field);
    responses.operations.insert(responses.operations.end(),
                                {{"POST", "/responses/compact", Kind::kCompact},
                                 {"POST", "/responses/input_tokens", Kind::kCount},
                                 {"GET", "/responses", Kind::kWebSocket},
                                 {"GET", "/responses/{id}", Kind::kFindReply},
                                 {"DELETE", "/responses/{id}", Kind::kFindReply},
                                 {"POST", "/responses/{id}/cancel", Kind::kFindReply},
                                 {"GET", "/responses/{id}/input_items", Kind::kFindReply},
                                 {"POST", "/conversations", Kind::kKeep},
                                 {"POST", "/conversations/{id}", Kind::kKeep},
                                 {"POST", "/conversations/{id}/items", Kind::kKeep},
                                 {"GET", "/conversations/{id}", Kind::kFindConversation},
                                 {"DELETE", "/conversations/{id}", Kind::kFindConversation},
                                 {"GET", "/conversations/{id}/items", Kind::kFindConversation},
                                 {"GET", "/conversations/{id}/items/{item}", Kind::kFindConversation},
                                 {"DELETE", "/conversations/{id}/items/{item}", Kind::kFindConversation}});
    responses.effort_field = "/reasoning/effort";
    responses.needs_model = false;
    responses.stores_replies = true;
    responses.is_preamble = has_no_output_yet;
    return responses;
  }();
  return protocol;
}

const Protocol& openai_completions() {
  static const Protocol protocol = [] {
    Protocol completions = openai_protocol(Api::kCompletions, "/completions", read_completions_field);
    completions.span_name = "text_completion";
    completions.reply_field = completions_reply_field;
    return completions;
  }();
  return protocol;
}

const Protocol& openai_embeddings() {
  static const Protocol protocol = [] {
    Protocol embeddings = openai_protocol(Api::kEmbeddings, "/embeddings", read_no_field);
    embeddings.span_name = "embeddings";
    embeddings.is_routed = false;
    return embeddings;
  }();
  return protocol;
}

}  // namespace turnout::serving::gateway
