// simdjson's on-demand reader tells where the model's name stands, skips images and tools' schemas at the
// speed of memory, and leaves numbers that no C++ type holds unread.
#include "serving/gateway/protocols/chat_request.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/escapes.h"
#include "base/utf8.h"
#include "serving/gateway/protocols/body_reader.h"
#include "serving/gateway/settings.h"

namespace turnout::serving::gateway {
namespace {

using api::refuse;

constexpr std::size_t kMaxModelBytes = 256;
constexpr std::size_t kMaxFields = 1024;

ChatRequest read_fields(simdjson::ondemand::object body, const char* json, const Protocol& protocol,
                        Demands demands) {
  BodyReader reader(json, protocol.vocabulary, demands);
  ChatRequest& request = reader.request;
  request.is_stored = protocol.stores_replies;
  bool may_lack_model = !protocol.needs_model;
  std::set<std::string> seen;
  for (simdjson::ondemand::field field : body) {
    const std::size_t at = reader.offset_of(field);
    const std::string_view name = field.unescaped_key();
    Value& value = field.value();
    // The upstream might read the other copy of a repeated field, and some upstreams ignore case.
    const std::string lowercase = ascii_lowercase(name);
    if (!seen.insert(lowercase).second) refuse(excerpt(name), "is given twice");
    if (seen.size() > kMaxFields) refuse("body", "has over {} fields", kMaxFields);
    request.fields.push_back({std::string(name), at});
    if (lowercase == "model") {
      may_lack_model = may_lack_model && name == "model" && is(value, Type::null);
      if (name == "model") request.model = string_in(value);
    } else if (!is_among(name, kRedirections)) {
      protocol.read_field({name, value}, reader);
    } else if (!is(value, Type::null)) {
      request.redirection = name;
    }
  }
  if (request.model.empty() && !may_lack_model)
    refuse("model", "is missing, or is not a name; /v1/models lists them");
  if (request.model.size() > kMaxModelBytes) refuse("model", "is over {} bytes long", kMaxModelBytes);
  return std::move(request);
}

ChatRequest read_body(const simdjson::padded_string& json, const Protocol& protocol, Demands demands) {
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(json);
  ChatRequest request = read_fields(document.get_object(), json.data(), protocol, demands);
  if (document.current_location().error() == simdjson::SUCCESS)
    refuse("body", "goes on after its JSON object");
  request.text_bytes = json.size() - std::min(request.encoded_bytes, json.size());
  if (demands.parts) {
    document.rewind();
    request.parts = parts_of(document.get_object(), protocol.vocabulary);
  }
  return request;
}

}  // namespace

ChatRequest read_chat_request(std::string_view body, const Protocol& protocol, Demands demands) {
  simdjson::padded_string json(body);
  // Half a surrogate pair is rare, and a search for one would take a tenth of the time.
  for (bool is_mended = false;; is_mended = true) {
    try {
      return read_body(json, protocol, demands);
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() != simdjson::STRING_ERROR || is_mended)
        refuse("body", "is not {}",
               error.error() == simdjson::UTF8_ERROR ? "valid UTF-8" : "a well-formed JSON object");
    }
    mend_lone_surrogates(json.data(), json.size());
  }
}

const Protocol* protocol_of_body(std::string_view body) {
  const auto mentions = [&](std::string_view word) {
    return body.find(fmt::format("\"{}\"", word)) != body.npos;
  };
  if (!trim(body).starts_with('{') || !mentions("model")) return nullptr;
  std::vector<Member> fields;
  try {
    fields = read_chat_request(body, openai_embeddings()).fields;  // which reads no field
  } catch (const api::Refusal&) {
    // Whoever reads it next says what is wrong with it.
    return mentions("messages") || mentions("input") ? &openai_chat() : nullptr;
  }
  const auto has = [&](const char* name) { return std::ranges::count(fields, name, &Member::name) > 0; };
  if (has("messages")) {
    const bool is_anthropics = has("system") || has("thinking") || mentions("input_schema") ||
                               mentions("tool_use_id") || mentions("redacted_thinking") ||
                               (mentions("thinking") && mentions("signature"));
    return is_anthropics && !mentions("tool_calls") ? &anthropic_messages() : &openai_chat();
  }
  if (has("input"))
    return has("encoding_format") || has("dimensions") ? &openai_embeddings() : &openai_responses();
  return has("prompt") ? &openai_completions() : nullptr;
}

std::vector<screen::Part> parts_to_screen(std::string_view text) {
  if (const Protocol* protocol = protocol_of_body(text))
    return read_chat_request(text, *protocol, {.parts = true}).parts;
  if (text.size() > kMaxReadBytes) return {{.place = "text", .unread = screen::Check::kTooLong}};
  return {{"text", repair_utf8(text), screen::Part::Kind::kMessage}};
}

}  // namespace turnout::serving::gateway
