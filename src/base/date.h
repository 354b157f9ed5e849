// Dates and times as text. A time counts from the start of 1970, in UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace turnout::inline base {

// `format` is strftime's. The result is empty for a time that has no date.
std::string format_date(std::int64_t seconds, const char* format = "%Y-%m-%dT%H:%M:%SZ");
// Gives the seconds of a text that is in strptime's `format` to its end; otherwise nothing.
std::optional<std::int64_t> parse_date(const std::string& text, const char* format);

// Writes RFC 3339 with milliseconds, as in "2026-03-01T09:30:00.250Z".
std::string format_time(std::int64_t milliseconds);
// Gives the milliseconds of an RFC 3339 time with its zone, or of a date at midnight UTC; otherwise nothing.
std::optional<std::int64_t> parse_rfc3339(std::string_view written);

}  // namespace turnout::inline base
