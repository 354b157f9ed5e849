#include "data/tables/row.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/tables/names.h"
#include "data/tables/request_routes.h"

namespace turnout::data {
namespace {

constexpr std::array<std::string_view, 6> kRoles = {"user",      "assistant", "system",
                                                    "developer", "tool",      "function"};

// Parts without text, such as images, are left out.
std::string join_parts(const Value& parts, std::string_view where, std::size_t message) {
  std::string joined;
  for (const Value& part : parts.items) {
    const Value* text = part.is_map() ? part.get("text") : &part;
    if (text == nullptr) continue;
    if (!text->is_text()) {
      fail(R"({}: message {} has a part whose text is {}; write {{"type": "text", "text": "..."}})", where,
           message, describe(*text));
    }
    if (!joined.empty()) joined += '\n';
    joined += text->text;
  }
  return joined;
}

// An unknown role is refused: were it the user's, the text to route would be passed over in silence.
std::string parse_role(std::string_view written, std::string_view where, std::size_t message) {
  std::string role = ascii_lowercase(trim(written));
  if (role == "human") return "user";
  if (role == "ai" || role == "model") return "assistant";
  if (std::ranges::find(kRoles, role) == kRoles.end()) {
    fail("{}: message {} has the unknown role '{}'; use user, assistant, system or tool", where, message,
         excerpt(written));
  }
  return role;
}

Message parse_message(const Value& message, std::string_view where, std::size_t number) {
  constexpr std::string_view kAdvice = R"(write {"role": "user", "content": "..."})";
  const Value* written = message.get("role");
  if (written == nullptr || !written->is_text()) {
    fail(R"({}: message {} has no "role"; {})", where, number, kAdvice);
  }
  const std::string role = parse_role(written->text, where, number);
  const Value* content = message.get("content");
  if (content == nullptr) {
    // Usual for an assistant that only calls a tool; for a user it is a misspelt field.
    if (role == "user") fail(R"({}: message {} has no "content"; {})", where, number, kAdvice);
    return {role, ""};
  }
  if (content->is_list()) return {role, join_parts(*content, where, number)};
  if (!content->is_text()) {
    fail(R"({}: the "content" of message {} is {}; make it a string or a list of parts)", where, number,
         describe(*content));
  }
  return {role, content->text};
}

}  // namespace

Value parse_row(std::string_view line, std::string_view where) {
  const std::string_view content = trim(line);
  if (content.starts_with('['))
    fail("{}: starts a JSON array, not a row of JSON Lines; {}", where, kRowAdvice);
  if (content == "{") {
    fail(
        "{}: starts pretty-printed JSON, not a row of JSON Lines; put each object on one line, as `jq -c` "
        "does",
        where);
  }
  if (!content.starts_with('{')) {
    fail("{}: '{}' is not a JSON object; {}", where, excerpt(content, 40), kRowAdvice);
  }
  try {
    return parse_json_value(line, where);
  } catch (const Error& error) {
    if (!is_valid_utf8(line)) fail("{}: is not valid UTF-8; save the file as UTF-8", where);
    fail("{}; {}", error.what(), kRowAdvice);
  }
}

std::vector<Message> parse_messages(const Value& messages, std::string_view where) {
  if (!messages.is_list()) {
    fail(R"({}: "messages" is {}; make it a list of {{"role": ..., "content": ...}})", where,
         describe(messages));
  }
  std::vector<Message> parsed;
  parsed.reserve(messages.items.size());
  for (const Value& message : messages.items)
    parsed.push_back(parse_message(message, where, parsed.size() + 1));
  return parsed;
}

Value messages_value(const std::vector<Message>& messages) {
  Value list{.kind = Value::Kind::kList, .key = "messages"};
  for (const auto& [role, content] : messages) {
    list.items.push_back(
        {.kind = Value::Kind::kMap,
         .items = {{Value::Kind::kString, role, 0, "role"}, {Value::Kind::kString, content, 0, "content"}}});
  }
  return list;
}

std::optional<std::string> parse_route(const Value& label, std::string_view where) {
  if (label.is_null()) return std::nullopt;
  const std::string text = scalar_text(label);
  const bool is_integer = label.kind == Value::Kind::kNumber && text.find_first_of(".e") == std::string::npos;
  if (!label.is_text() && !is_integer) {
    fail(R"({}: "{}" is {}; make it one string or integer, or null for no route)", where, excerpt(label.key),
         describe(label));
  }
  const std::string_view name = trim(text);
  if (name.empty())
    fail(R"({}: "{}" is empty; name its route, or write null for none)", where, excerpt(label.key));
  return means_no_route(name) ? std::nullopt : std::optional<std::string>(name);
}

Request parse_request(const Value& row, std::string_view where, std::string_view text_key) {
  const Value* text = row.find(text_key);
  const Value* messages = text_key == "text" ? row.get("messages") : nullptr;
  Request request;
  if (messages != nullptr) request.messages = parse_messages(*messages, where);
  if (request.messages.empty() && (messages == nullptr || row.get(text_key) != nullptr)) {
    if (text == nullptr) {
      fail(R"({}: no "{}" or "messages" (the row has {}); add or rename a field)", where, excerpt(text_key),
           list_keys(row));
    }
    if (!text->is_text())
      fail(R"({}: "{}" is {}; make it a string)", where, excerpt(text_key), describe(*text));
    request = text->text;
  }
  parse_request_keys(row, where, request);
  return request;
}

void parse_request_keys(const Value& row, std::string_view where, Request& request) {
  if (const Value* current = row.filled("current_route"))
    request.current_route = parse_route(*current, where);
  if (const Value* routes = row.get("routes")) request.routes = parse_request_routes(*routes, where);
}

Request parse_request_row(std::string_view line, std::string_view where) {
  return parse_request(parse_row(line, where), where);
}

}  // namespace turnout::data
