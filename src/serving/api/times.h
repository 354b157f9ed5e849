#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace turnout::serving::api {

// Reads a parameter with parse_rfc3339(), and throws a Refusal of `param` if that fails.
std::optional<std::int64_t> parse_time(const std::optional<std::string>& text, std::string_view param);

}  // namespace turnout::serving::api
