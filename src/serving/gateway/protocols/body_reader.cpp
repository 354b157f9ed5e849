#include "serving/gateway/protocols/body_reader.h"

#include "base/escapes.h"
#include "base/utf8.h"
#include "serving/gateway/protocols/notices.h"

namespace turnout::serving::gateway {
namespace {

constexpr std::size_t kMaxBlocks = 8 * kMaxMessages;

constexpr std::array<std::string_view, 4> kCallFields{"call_id", "tool_call_id", "tool_use_id",
                                                      "approval_request_id"};
constexpr std::array<std::string_view, 3> kNameFields{"name", "tool_name", "namespace"};

// Base64, alone or in a URL. Its length says nothing of its tokens.
bool looks_encoded(std::string_view json_string) {
  constexpr std::size_t kSample = 256;
  static constexpr auto kIsDigit = [] {
    std::array<bool, 256> is_digit{};
    for (char c = 0; c < 127; ++c) is_digit.at(c) = is_base64_digit(c) || c == '-' || c == '_';
    return is_digit;
  }();
  if (json_string.size() <= kSample + 2) return false;
  if (json_string.starts_with("\"data:"))
    return json_string.substr(0, kSample).find(";base64,") != json_string.npos;
  for (std::size_t at = 1; at <= kSample; ++at) {
    const auto c = static_cast<unsigned char>(json_string[at]);
    if (!kIsDigit[c] && (c != '\\' || json_string[at + 1] != '/')) return false;
  }
  return true;
}

// Most of an agent's request is such text, which need not be unescaped.
bool is_unread_by_router(const Block& block) {
  return !block.call.empty() || block.type == "tool_result" || block.role == "tool" ||
         block.role == "system" || block.role == "developer";
}

// Appends a line for each text. Returns whether it left out a notice.
bool append_words(std::span<const Block> parts, bool by_user, std::string& words) {
  bool has_notice = false;
  for (const Block& part : parts) {
    const std::string_view text = by_user ? users_words(part.text) : part.text;
    if (!text.empty()) words.append(words.empty() ? "" : "\n").append(text);
    has_notice |= text.size() < part.text.size();
    if (part.call.empty()) has_notice |= append_words(part.content, by_user, words);
  }
  return has_notice;
}

[[noreturn]] void refuse_as_too_many(std::string_view field, std::size_t limit, const char* things) {
  throw api::Refusal(413, "too_many_messages", std::string(field),
                     fmt::format("the request has over {} {}; send fewer", limit, things));
}

}  // namespace

void BodyReader::read_turns(const Field& turns, void (*take)(const Block&, BodyReader&)) {
  const auto read_turn = [&](Value& value, std::size_t at) {
    Block turn{.at = at};
    read_block(value, turn, true, 0);
    take(turn, *this);
  };
  if (!is(turns.value, Type::array)) return read_turn(turns.value, request.fields.back().at);
  std::size_t count = 0;
  for (Value turn : turns.value.get_array()) {
    if (++count > kMaxMessages) refuse_as_too_many(turns.name, kMaxMessages, "messages");
    read_turn(turn, 0);
  }
}

// Returns whether the value has any string. Unless `is_kept`, it is read only for what is to be noted.
bool BodyReader::read_block(Value& value, Block& block, bool is_kept, int depth) {
  check_depth(++depth);
  const std::string_view token = value.raw_json_token();
  if (block.at == 0) block.at = offset_of(token);
  const Type type = value.type();
  if (type == Type::object) return read_object(value, block, is_kept, depth);
  if (type == Type::string) {
    if (looks_encoded(token)) request.encoded_bytes += token.size();
    if (is_kept) block.text = value.get_string();
    return true;
  }
  if (type != Type::array) return false;
  bool has_string = false;
  for (Value item : value.get_array()) {
    Block part;
    has_string |= read_block(item, part, is_kept, depth);
    if (!is_kept || (!part.is_object && part.text.empty() && part.content.empty())) continue;
    add_part(block, std::move(part));
  }
  return has_string;
}

void BodyReader::add_part(Block& block, Block part) {
  if (++blocks_ > kMaxBlocks) refuse_as_too_many("content", kMaxBlocks, "parts of messages");
  block.content.push_back(std::move(part));
}

bool BodyReader::read_object(Value& object, Block& block, bool is_kept, int depth) {
  block.is_object = true;
  bool has_string = false;
  std::string_view seal;
  std::string_view seal_field;
  std::size_t seal_at = 0;
  for (simdjson::ondemand::field field : object.get_object()) {
    const std::size_t key_at = offset_of(field);
    const std::string_view name = field.unescaped_key();
    Value& value = field.value();
    const bool is_string = is(value, Type::string);
    if (is_string && name == "type") {
      block.type = value.get_string();
    } else if (is_string && name == "role") {
      block.role = value.get_string();
    } else if (is_string && name == "id") {
      block.id = value.get_string();
    } else if (is_string && is_among(name, kCallFields)) {
      block.call = value.get_string();
    } else if (is_string && is_among(name, kNameFields)) {
      note_name(name, value.get_string());
    } else if (name == "tools" && block.type == "additional_tools") {
      read_tools({name, value});
    } else if (is_among(name, names_.schemas)) {
      request.has_tools |= name == "tools";
    } else if (is_string && (is_among(name, names_.sealed) || name == "data")) {
      has_string = true;
      const std::string_view token = value.raw_json_token();
      if (is_seal(block.type, name) || looks_encoded(token)) request.encoded_bytes += token.size();
      // The data of an image would take long to unescape, and its type may come after it.
      const bool may_be_seal = name != "data" || block.type.empty() || is_thought(block.type);
      if (!seal.empty() || !may_be_seal) continue;
      seal = value.get_string();
      seal_field = name;
      seal_at = key_at;
    } else {
      Block inner{.at = key_at};
      const bool keeps = is_kept && (name == "content" || name == "text") && !is_unread_by_router(block);
      const bool has_one = read_block(value, inner, keeps, depth);
      has_string |= has_one;
      // Clients send back the null and empty fields of replies, which hold no image.
      request.has_images |= has_one && is_among(name, kImageFields);
      if (!keeps) continue;
      if (inner.is_object) {
        add_part(block, std::move(inner));
      } else {
        if (!inner.text.empty()) block.text = inner.text;
        std::ranges::move(inner.content, std::back_inserter(block.content));
      }
    }
  }
  request.has_images |= media_of(block.type) == screen::Check::kImages;
  if (seal.empty() || !is_seal(block.type, seal_field)) return has_string;
  if (is_thought(block.type)) {
    add_item(MadeItem::Kind::kSealedThought, seal, block.at);
  } else if (seal_field == "thought_signature") {
    add_item(MadeItem::Kind::kSealedThought, seal, seal_at);
  } else {
    add_item(MadeItem::Kind::kSealedContent, seal);
  }
  block.is_sealed = true;
  return has_string;
}

void BodyReader::add_message(std::string_view role, std::span<const Block> parts) {
  Message message{std::string(role), ""};
  if (append_words(parts, role == "user", message.content) && message.content.empty()) return;
  request.conversation.messages.push_back(std::move(message));
}

void BodyReader::add_result(std::string_view call) {
  request.has_tools = true;
  request.tool_call = call;
  request.conversation.messages.push_back({"tool", ""});
}

void BodyReader::add_item(MadeItem::Kind kind, std::string_view identity, std::size_t at) {
  if (request.items.size() == kMaxMessages) refuse_as_too_many("body", kMaxMessages, "sealed items");
  request.items.push_back({kind, item_hash(identity), at});
}

void BodyReader::read_tools(const Field& field) {
  const auto& [name, value] = field;
  if (name == "tool_choice" || name == "function_call") return note_names(value, name, 0);
  if ((name != "tools" && name != "functions") || !is(value, Type::array)) return;
  for (Value tool : value.get_array()) {
    request.has_tools = true;
    if (demands_.tools && is(tool, Type::object)) read_tool(tool);
  }
}

// A tool is not optional if the upstream runs it or defines it, if it is loaded only when it is asked for,
// or if it marks the end of what is to be cached.
void BodyReader::read_tool(Value& tool) {
  OptionalTool found{.route = {}, .at = offset_of(tool.raw_json_token())};
  bool is_optional = true;
  const auto read_name = [&](std::string_view name, Value& value) {
    if (name == "name") found.route.name = string_in(value);
    if (name == "description") found.route.description = utf8_prefix(string_in(value), kMaxDescriptionBytes);
  };
  each_field(tool.get_object(), [&](std::string_view name, Value& value) {
    constexpr std::array kOwnTypes{"", "function", "custom", "namespace"};
    if (name == "type") is_optional &= is_among(string_in(value), kOwnTypes);
    if (name == "cache_control") is_optional &= is(value, Type::null);
    if (name == "defer_loading") is_optional &= !is_true(value);
    if ((name == "function" || name == "custom") && is(value, Type::object))
      each_field(value.get_object(), read_name);
    read_name(name, value);
  });
  const std::size_t name_bytes = found.route.name.size();
  if (is_optional && name_bytes > 0 && name_bytes <= kMaxRouteNameBytes &&
      request.tools.size() < kMaxRequestRoutes)
    request.tools.push_back(std::move(found));
}

void BodyReader::note_names(Value& value, std::string_view key, int depth) {
  if (!demands_.tools) return;
  check_depth(++depth);
  if (is(value, Type::array)) {
    for (Value item : value.get_array()) note_names(item, key, depth);
  } else if (is(value, Type::object)) {
    each_field(value.get_object(),
               [&](std::string_view name, Value& inner) { note_names(inner, name, depth); });
  } else {
    note_name(key, string_in(value));
  }
}

void BodyReader::note_name(std::string_view key, std::string_view name) {
  if (!demands_.tools || !is_among(key, kNameFields) || name.size() > kMaxRouteNameBytes) return;
  if (request.named_tools.size() == kMaxMessages) refuse_as_too_many("body", kMaxMessages, "names of tools");
  request.named_tools.emplace(name);
}

}  // namespace turnout::serving::gateway
