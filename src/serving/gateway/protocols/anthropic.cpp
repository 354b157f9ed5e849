// Anthropic's Messages.
#include "base/json.h"
#include "base/utf8.h"
#include "serving/gateway/protocols/body_reader.h"

namespace turnout::serving::gateway {
namespace {

const Vocabulary& anthropic_vocabulary() {
  static const Vocabulary vocabulary{
      .words =
          split("adaptive additionalProperties any array assistant auto base64 boolean budget_tokens "
                "cache_control citations content context_management data default defer_loading "
                "description display document edits effort enabled enum ephemeral format id image input "
                "input_schema integer is_error items json_schema max_tokens media_type messages metadata "
                "model name number object output_config properties redacted_thinking required role "
                "schema signature source stop_sequences stream string system temperature text thinking "
                "tool tool_choice tool_result tool_use tool_use_id tools top_k top_p ttl type url user "
                "user_id",
                ' '),
      .turns = {"messages"},
      .instructions = {"system"},
      .templates = {},
      .definitions = {"tools", "tool_choice", "output_config", "output_format"},
      .texts = {"content", "text", "system", "thinking"},
      .media = {"file_id"},
      .sealed = {"signature", "encrypted_content", "encrypted_index", "encrypted_stdout"},
      .schemas = {"input", "input_schema", "tools"}};
  return vocabulary;
}

void note_thoughts(const Block& turn, BodyReader& reader) {
  for (const Block& part : turn.content) {
    if (is_thought(part.type) && !part.is_sealed) reader.add_item(MadeItem::Kind::kPlainThought, "", part.at);
  }
  // The API refuses a message with no content, so one that has only thoughts is cut whole.
  if (!std::ranges::all_of(turn.content, is_thought, &Block::type)) return;
  std::vector<MadeItem>& items = reader.request.items;
  for (auto item = items.rbegin(); item != items.rend() && item->at > turn.at; ++item) item->at = turn.at;
}

void take_message(const Block& turn, BodyReader& reader) {
  if (turn.role == "assistant") {
    note_thoughts(turn, reader);
    return reader.add_message(turn.role, {&turn, 1});
  }
  if (turn.role != "user") return;
  const std::span<const Block> parts = turn.content;
  const auto result = std::ranges::find(parts.rbegin(), parts.rend(), "tool_result", &Block::type);
  if (result == parts.rend()) return reader.add_message(turn.role, {&turn, 1});
  reader.add_result(result->call);
  // Text beside a result is the agent's, unless the user has broken the loop off to say it.
  const auto interruption = std::ranges::find_if(result.base(), parts.end(), [](const Block& part) {
    return part.text.starts_with("[Request interrupted by user");
  });
  if (interruption != parts.end()) reader.add_message(turn.role, {interruption, parts.end()});
}

// Claude Code puts its session's id into the user's, as JSON or at its end.
std::string session_in(std::string_view user) {
  constexpr std::size_t kMaxBytes = 1024;
  constexpr std::string_view kMark = "_session_";
  if (user.starts_with('{') && user.size() <= kMaxBytes) {
    const Json id = Json::parse(user, nullptr, false);
    const auto session = id.find("session_id");
    return session != id.end() && session->is_string() ? session->get<std::string>() : "";
  }
  const std::size_t at = user.rfind(kMark);
  return at == std::string_view::npos ? "" : std::string(user.substr(at + kMark.size()));
}

void read_messages_field(const Field& field, BodyReader& reader) {
  const auto& [name, value] = field;
  ChatRequest& request = reader.request;
  if (name == "messages") {
    reader.read_turns(field, take_message);
  } else if (name == "metadata") {
    request.session = session_in(string_at(value, "user_id"));
  } else if (name == "thread" && is(value, Type::object)) {
    request.is_stored = true;
    request.previous_response = string_at(value, "previous_message_id");
  } else if (name == "container") {
    const std::string_view id = is(value, Type::object) ? string_at(value, "id") : string_in(value);
    if (!id.empty()) reader.add_item(MadeItem::Kind::kReadable, id);
  } else {
    reader.read_tools(field);
  }
}

ReplyField messages_reply_field(std::string_view name) {
  if (name == "id") return ReplyField::kId;
  if (name == "content" || name == "content_block") return ReplyField::kToolCalls;
  if (name == "data" || is_among(name, anthropic_vocabulary().sealed)) return ReplyField::kSealed;
  if (name == "input" || name == "partial_json") return ReplyField::kArguments;
  if (name == "container") return ReplyField::kItems;
  if (name == "message") return ReplyField::kOpening;
  if (name == "usage") return ReplyField::kUsage;
  if (name == "input_tokens") return ReplyField::kInputTokens;
  if (name == "output_tokens") return ReplyField::kOutputTokens;
  if (name == "cache_read_input_tokens") return ReplyField::kCachedTokens;
  if (name == "cache_creation_input_tokens") return ReplyField::kWrittenTokens;
  return name == "text" || name == "thinking" ? ReplyField::kText : ReplyField::kOther;
}

const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 413) return "request_too_large";
  if (status == 429) return "rate_limit_error";
  if (status == 504) return "timeout_error";
  return status >= 500 ? "api_error" : "invalid_request_error";
}

// The `code` is ours. Clients ignore it, and the manual names refusals by it.
http::Response error_response(int status, const std::string& code, const std::string& message,
                              const std::string& param) {
  http::Response response = http::error_response(status, code, message, param);
  response.body = dump_json(OrderedJson{
      {"type", "error"}, {"error", {{"type", error_type(status)}, {"message", message}, {"code", code}}}});
  return response;
}

Json anthropic_model(const std::string& name, const std::string& /*owner*/) {
  return {{"type", "model"},
          {"id", name},
          {"display_name", name},
          {"created_at", "1970-01-01T00:00:00Z"},
          {"lifecycle", "active"}};
}

Json anthropic_list(Json models) {
  const Json first = models.empty() ? Json() : models.front().at("id");
  const Json last = models.empty() ? Json() : models.back().at("id");
  return {{"data", std::move(models)}, {"has_more", false}, {"first_id", first}, {"last_id", last}};
}

}  // namespace

const Protocol& anthropic_messages() {
  static const Protocol protocol{
      .api = Api::kMessages,
      .operations = {{"POST", "/messages"}, {"POST", "/messages/count_tokens", Operation::Kind::kCount}},
      .provider = "anthropic",
      .conventions = {.key_header = "X-Api-Key", .key_scheme = "", .error = error_response},
      .marker_header = "anthropic-version",
      .vocabulary = anthropic_vocabulary(),
      .read_field = read_messages_field,
      .reply_field = messages_reply_field,
      .model_json = anthropic_model,
      .list_json = anthropic_list,
      .models_query = "limit=1000",
      .effort_field = "/output_config/effort",
      .counts_cache_apart = true};
  return protocol;
}

}  // namespace turnout::serving::gateway
