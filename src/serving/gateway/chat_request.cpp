// simdjson's on-demand reader tells where the model's name stands, skips images and tools' schemas at the
// speed of memory, and leaves numbers that no C++ type holds unread.
#include "serving/gateway/chat_request.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/escapes.h"
#include "base/utf8.h"
#include "serving/gateway/json_walk.h"
#include "serving/gateway/request_parts.h"

namespace turnout::serving::gateway {
namespace {

using api::refuse;

constexpr std::size_t kMaxModelBytes = 256;
constexpr std::size_t kMaxFields = 1024;

// With these, LiteLLM and OpenRouter let a request choose where else it goes.
constexpr std::array kRedirections{
    "fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "models", "api_base", "base_url"};

// JavaScript's strings, cut at any length, end in these. Upstreams may take them, and simdjson does not.
void mend_lone_surrogates(char* json, std::size_t size) {
  const std::string_view text(json, size);
  const auto unit_at = [&](std::size_t at) {
    return hex_escape(text.substr(at), "\\u", 4).value_or(0) & 0xFC00U;
  };
  for (std::size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const unsigned unit = unit_at(at);
    if (unit == 0xD800 && unit_at(at + 6) == 0xDC00) {
      at += 6;
    } else if (unit == 0xD800 || unit == 0xDC00) {
      std::copy_n("fffd", 4, json + at + 2);
    }
  }
}

bool has_items(Value& value) {
  if (!is(value, Type::array)) return false;
  simdjson::ondemand::array items = value.get_array();
  return !items.is_empty().value();
}

std::string string_in(Value& value) {
  return is(value, Type::string) ? std::string(value.get_string().value()) : "";
}

class Reader {
 public:
  Reader(const char* json, Protocol protocol) : json_(json), is_chat_(protocol == Protocol::kChat) {}

  ChatRequest read(simdjson::ondemand::object body) {
    std::set<std::string> seen;
    each_field(body, [&](std::string_view name, Value& value) {
      // The upstream might read the other one, and some ignore case.
      if (!seen.insert(ascii_lowercase(name)).second) refuse(excerpt(name), "is given twice");
      if (seen.size() > kMaxFields) refuse("body", "has over {} fields", kMaxFields);
      read_field(name, value);
    });
    if (request_.model.empty()) refuse("model", "is missing, or is not a name; /v1/models lists them");
    if (request_.model.size() > kMaxModelBytes) refuse("model", "is over {} bytes long", kMaxModelBytes);
    return std::move(request_);
  }

 private:
  void read_field(std::string_view name, Value& value) {
    if (name == "model") {
      const std::string_view token = value.raw_json_token();
      request_.model_at = token.data() - json_;
      request_.model_bytes = token.rfind('"') + 1;
      request_.model = string_in(value);
    } else if (name == (is_chat_ ? "messages" : "input")) {
      read_items(value);
    } else if (name == "tools" || name == "functions") {
      request_.has_tools |= has_items(value);
    } else if (!is_chat_ && (name == "previous_response_id" || name == "store" || name == "conversation")) {
      read_state(name, value);
    } else if (is_among(name, kRedirections)) {
      if (!is(value, Type::null)) request_.redirection = name;
    }
  }

  void read_state(std::string_view name, Value& value) {
    if (name == "previous_response_id") request_.previous_response = string_in(value);
    if (name == "store" && is(value, Type::boolean)) request_.is_stored = value.get_bool().value();
    if (name != "conversation") return;
    if (!is(value, Type::object)) return void(request_.held_conversation = string_in(value));
    each_field(value.get_object(), [&](std::string_view field, Value& id) {
      if (field == "id") request_.held_conversation = string_in(id);
    });
  }

  void read_items(Value& items) {
    if (!is(items, Type::array)) return read_item(items);
    std::size_t count = 0;
    for (Value item : items.get_array()) {
      if (++count > kMaxMessages) {
        throw api::Refusal(413, "too_many_messages", is_chat_ ? "messages" : "input",
                           fmt::format("the request has over {} messages; send fewer", kMaxMessages));
      }
      read_item(item);
    }
  }

  void read_item(Value& item) {
    Message message;
    if (!is(item, Type::object)) {
      message.role = "user";
      walk(item, &message.content, 0);
      return request_.conversation.messages.push_back(std::move(message));
    }
    std::string type;
    std::string call;
    each_field(item.get_object(), [&](std::string_view name, Value& value) {
      if (name == "role") {
        message.role = string_in(value);
      } else if (name == "type") {
        note_kind(type = string_in(value));
      } else if (name == "call_id" || name == "tool_call_id") {
        call = string_in(value);
      } else {
        walk_field(name, value, name == "content" ? &message.content : nullptr, 0);
      }
    });
    if (message.role == "tool" || message.role == "function" || type.ends_with("_call_output")) {
      request_.has_tools = true;
      request_.tool_call = std::move(call);
      request_.conversation.messages.push_back({"tool", ""});
    } else if (message.role == "user" || message.role == "assistant") {
      request_.conversation.messages.push_back(std::move(message));
    }
  }

  void note_kind(std::string_view type) { request_.has_images |= media_of(type) == screen::Check::kImages; }

  void walk_field(std::string_view name, Value& value, std::string* words, int depth) {
    const std::size_t before = values_;
    walk(value, words, depth);
    // Clients send back the null and empty fields of replies, which hold nothing.
    request_.has_images |= values_ > before && is_among(name, kImageFields);
  }

  // Adds the strings below `value` that are someone's words to `words`.
  void walk(Value& value, std::string* words, int depth) {
    check_depth(++depth);
    if (is(value, Type::array)) {
      for (Value item : value.get_array()) walk(item, words, depth);
    } else if (is(value, Type::object)) {
      each_field(value.get_object(), [&](std::string_view name, Value& field) {
        if (name == "type" && is(field, Type::string)) return note_kind(string_in(field));
        walk_field(name, field, name == "text" ? words : nullptr, depth);
      });
    } else if (is(value, Type::string)) {
      ++values_;
      const std::string_view text = words != nullptr ? value.get_string().value() : "";
      if (!text.empty()) words->append(words->empty() ? "" : "\n").append(text);
    }
  }

  const char* json_;
  bool is_chat_;
  std::size_t values_ = 0;  // how many strings it has passed
  ChatRequest request_;
};

}  // namespace

ChatRequest read_chat_request(std::string_view body, Protocol protocol, bool wants_parts) {
  simdjson::padded_string json(body);
  mend_lone_surrogates(json.data(), json.size());
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(json);
    ChatRequest request = Reader(json.data(), protocol).read(document.get_object());
    if (document.current_location().error() == simdjson::SUCCESS)
      refuse("body", "goes on after its JSON object");
    if (wants_parts) {
      document.rewind();
      request.parts = parts_of(document.get_object());
    }
    return request;
  } catch (const simdjson::simdjson_error& error) {
    const bool is_not_utf8 = error.error() == simdjson::UTF8_ERROR;
    refuse("body", "is not {}", is_not_utf8 ? "valid UTF-8" : "a well-formed JSON object");
  }
}

}  // namespace turnout::serving::gateway
