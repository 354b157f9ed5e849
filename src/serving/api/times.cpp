#include "serving/api/times.h"

#include "base/date.h"
#include "base/utf8.h"
#include "serving/api/refusal.h"

namespace turnout::serving::api {

std::optional<std::int64_t> parse_time(const std::optional<std::string>& text, std::string_view param) {
  if (!text) return std::nullopt;
  if (const auto time = parse_rfc3339(*text)) return time;
  refuse(param, "'{}' is not a time; write 2026-03-01T09:30:00Z or 2026-03-01", excerpt(*text));
}

}  // namespace turnout::serving::api
