// What the readers of a request's body share. simdjson is slow to compile, so this is for source files.
#pragma once

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "serving/api/refusal.h"
#include "serving/screen/rule.h"

namespace turnout::serving::gateway {

using Value = simdjson::ondemand::value;
using Type = simdjson::ondemand::json_type;

// Fields of a turn that hold an image, in OpenAI's API and in other servers'.
inline constexpr std::array kImageFields{"image_url", "images", "image"};

template <std::size_t Size>
bool is_among(std::string_view name, const std::array<const char*, Size>& names) {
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

inline void check_depth(int depth) {
  constexpr int kMaxDepth = 64;
  if (depth > kMaxDepth) api::refuse("body", "is nested over {} deep", kMaxDepth);
}

// What a part of this `type` holds, if that is no text. Servers have their own names, so it goes by the
// words.
inline std::optional<screen::Check> media_of(std::string_view type) {
  const auto has = [&](const char* word) { return type.find(word) != std::string_view::npos; };
  if (has("image") || has("screenshot")) return screen::Check::kImages;
  return has("audio") || has("video") ? std::optional(screen::Check::kMedia) : std::nullopt;
}

}  // namespace turnout::serving::gateway
