// RFC 3339's form of ISO 8601, to and from milliseconds since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace turnout::serving::api {

// "2026-03-01T09:30:00.250Z"
std::string format_time(std::int64_t time);

// A time with its zone, or a date, which starts at midnight UTC. Anything else is a Refusal of `param`.
std::optional<std::int64_t> parse_time(const std::optional<std::string>& text, std::string_view param);

}  // namespace turnout::serving::api
