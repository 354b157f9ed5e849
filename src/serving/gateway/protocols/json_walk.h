// What the readers of a request's body share. simdjson is slow to compile, so this is for source files.
#pragma once

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "serving/api/refusal.h"
#include "serving/gateway/protocols/chat_request.h"

namespace turnout::serving::gateway {

using Value = simdjson::ondemand::value;
using Type = simdjson::ondemand::json_type;

struct Field {
  std::string_view name;
  Value& value;
};

// Fields of a turn that hold an image, in OpenAI's API and in other servers'.
inline constexpr std::array<std::string_view, 3> kImageFields{"image_url", "images", "image"};

bool is_among(std::string_view name, const auto& names) {
  return std::ranges::find(names, name) != names.end();
}

template <typename Visit>
void each_field(simdjson::ondemand::object object, const Visit& visit) {
  for (simdjson::ondemand::field field : object) {
    const std::string_view name = field.unescaped_key();
    visit(name, field.value());
  }
}

inline bool is(Value& value, Type type) {
  return value.type().value() == type;
}

// Returns an empty string for a value of another type. It lasts as long as the parser.
inline std::string_view string_in(Value& value) {
  return is(value, Type::string) ? value.get_string().value() : "";
}

inline bool is_true(Value& value) {
  return is(value, Type::boolean) && value.get_bool().value();
}

// The string of an object's member, or an empty one.
inline std::string_view string_at(Value& object, std::string_view key) {
  std::string_view found;
  if (!is(object, Type::object)) return found;
  each_field(object.get_object(), [&](std::string_view name, Value& value) {
    if (name == key) found = string_in(value);
  });
  return found;
}

inline void check_depth(int depth) {
  constexpr int kMaxDepth = 64;
  if (depth > kMaxDepth) api::refuse("body", "is nested over {} deep", kMaxDepth);
}

// What a content part of this `type` holds, if that is not text. Servers have their own names for types, so
// this looks for words in the name.
inline std::optional<screen::Check> media_of(std::string_view type) {
  if (type.ends_with("text") || type == "message") return std::nullopt;  // as most are
  const auto has = [&](std::string_view word) { return type.find(word) != std::string_view::npos; };
  if (has("image") || has("screenshot")) return screen::Check::kImages;
  return has("audio") || has("video") ? std::optional(screen::Check::kMedia) : std::nullopt;
}

// Whether a block of this type holds a model's reasoning.
inline bool is_thought(std::string_view type) {
  return type.ends_with("thinking") || type.starts_with("reasoning");
}

// Whether this member of such a block is ciphertext. Anything may have "data" or a "signature".
inline bool is_seal(std::string_view type, std::string_view name) {
  return (name != "data" && name != "signature") || is_thought(type) || type == "compaction";
}

// Everything in a request's body, for screening: each string, key and number, the text of each text file, and
// a part that marks whatever cannot be read. No field is skipped for being unknown.
std::vector<screen::Part> parts_of(simdjson::ondemand::object body, const Vocabulary& vocabulary);

}  // namespace turnout::serving::gateway
