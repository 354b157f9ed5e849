// simdjson's on-demand reader tells where the model's name stands, skips images and tools' schemas at the
// speed of memory, and leaves numbers that no C++ type holds unread.
#include "serving/gateway/chat_request.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/escapes.h"
#include "base/utf8.h"
#include "serving/gateway/json_walk.h"
#include "serving/gateway/settings.h"

namespace turnout::serving::gateway {
namespace {

using api::refuse;

constexpr std::size_t kMaxModelBytes = 256;
constexpr std::size_t kMaxFields = 1024;

// With these fields, LiteLLM and OpenRouter let a request choose where else it goes.
constexpr std::array kRedirections{
    "fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "models", "api_base", "base_url"};

// A JavaScript string that was cut may end in a lone surrogate. Upstreams may accept that, and simdjson does
// not.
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

// Base64, alone or in a URL. Its length says nothing of its tokens.
bool looks_encoded(std::string_view json_string) {
  constexpr std::size_t kSample = 256;
  const auto is_of_base64 = [](char c) {
    return is_ascii_alphanumeric(c) || std::string_view("+/=-_:;,.\\").find(c) != std::string_view::npos;
  };
  return json_string.size() > kSample && std::ranges::all_of(json_string.substr(1, kSample), is_of_base64) &&
         json_string.substr(1, kSample).find("\\u") == std::string_view::npos;
}

ChatRequest read_fields(simdjson::ondemand::object body, const char* json, const Protocol& protocol) {
  ChatRequest request;
  request.is_stored = !protocol.stored_reply_calls.empty();
  std::set<std::string> seen;
  each_field(body, [&](std::string_view name, Value& value) {
    // The upstream might read the other copy of a repeated field, and some upstreams ignore case.
    if (!seen.insert(ascii_lowercase(name)).second) refuse(excerpt(name), "is given twice");
    if (seen.size() > kMaxFields) refuse("body", "has over {} fields", kMaxFields);
    if (name == "model") {
      const std::string_view token = value.raw_json_token();
      request.model_at = token.data() - json;
      request.model_bytes = token.rfind('"') + 1;
      request.model = string_in(value);
    } else if (!is_among(name, kRedirections)) {
      protocol.read_field({name, value}, request);
    } else if (!is(value, Type::null)) {
      request.redirection = name;
    }
  });
  if (request.model.empty()) refuse("model", "is missing, or is not a name; /v1/models lists them");
  if (request.model.size() > kMaxModelBytes) refuse("model", "is over {} bytes long", kMaxModelBytes);
  return request;
}

}  // namespace

void read_turns(const Field& turns, void (*read_turn)(Value&, ChatRequest&), ChatRequest& request) {
  if (!is(turns.value, Type::array)) return read_turn(turns.value, request);
  std::size_t count = 0;
  for (Value turn : turns.value.get_array()) {
    if (++count > kMaxMessages) {
      throw api::Refusal(413, "too_many_messages", std::string(turns.name),
                         fmt::format("the request has over {} messages; send fewer", kMaxMessages));
    }
    read_turn(turn, request);
  }
}

bool read_content(const Field& field, std::string* words, ChatRequest& request, int depth) {
  check_depth(++depth);
  bool has_string = is(field.value, Type::string);
  if (has_string) {
    if (const std::string_view token = field.value.raw_json_token(); looks_encoded(token))
      request.encoded_bytes += token.size();
    const std::string_view text = words != nullptr ? field.value.get_string().value() : "";
    if (!text.empty()) words->append(words->empty() ? "" : "\n").append(text);
  } else if (is(field.value, Type::array)) {
    for (Value item : field.value.get_array()) has_string |= read_content({"", item}, words, request, depth);
  } else if (is(field.value, Type::object)) {
    each_field(field.value.get_object(), [&](std::string_view name, Value& value) {
      if (name == "type" && is(value, Type::string)) {
        request.has_images |= media_of(string_in(value)) == screen::Check::kImages;
      } else {
        has_string |= read_content({name, value}, name == "text" ? words : nullptr, request, depth);
      }
    });
  }
  // Clients send back the null and empty fields of replies, which hold no image.
  request.has_images |= has_string && is_among(field.name, kImageFields);
  return has_string;
}

ChatRequest read_chat_request(std::string_view body, const Protocol& protocol, bool wants_parts) {
  simdjson::padded_string json(body);
  mend_lone_surrogates(json.data(), json.size());
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(json);
    ChatRequest request = read_fields(document.get_object(), json.data(), protocol);
    if (document.current_location().error() == simdjson::SUCCESS)
      refuse("body", "goes on after its JSON object");
    request.text_bytes = body.size() - std::min(request.encoded_bytes, body.size());
    if (wants_parts) {
      document.rewind();
      request.parts = parts_of(document.get_object(), protocol.vocabulary);
    }
    return request;
  } catch (const simdjson::simdjson_error& error) {
    const bool is_not_utf8 = error.error() == simdjson::UTF8_ERROR;
    refuse("body", "is not {}", is_not_utf8 ? "valid UTF-8" : "a well-formed JSON object");
  }
}

std::vector<screen::Part> parts_to_screen(std::string_view text) {
  const auto has = [&](std::string_view key) {
    return text.find(fmt::format("\"{}\"", key)) != std::string_view::npos;
  };
  for (const Protocol* protocol : protocols()) {
    if (trim(text).starts_with('{') && has("model") && has(protocol->turns_field))
      return read_chat_request(text, *protocol, true).parts;
  }
  if (text.size() > kMaxReadBytes) return {{.place = "text", .unread = screen::Check::kTooLong}};
  return {{"text", repair_utf8(text), screen::Part::Kind::kMessage}};
}

}  // namespace turnout::serving::gateway
