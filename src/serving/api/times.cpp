#include "serving/api/times.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "base/utf8.h"
#include "serving/api/refusal.h"

namespace turnout::serving::api {
namespace {

// strptime() takes fields of any width and spaces between them, so the layout is checked first.
bool starts_like(std::string_view text, std::string_view layout) {
  return std::ranges::equal(text.substr(0, layout.size()), layout, [](char c, char wanted) {
    return wanted == '0' ? c >= '0' && c <= '9' : c == wanted;
  });
}

std::optional<std::int64_t> time_of(std::string text) {
  constexpr std::string_view kLayout = "0000-00-00t00:00:00";
  if (text.size() == kLayout.find('t')) text += "t00:00:00z";
  std::tm parts{};
  if (!starts_like(text, kLayout) ||
      strptime(text.c_str(), "%Y-%m-%dt%H:%M:%S", &parts) != text.c_str() + kLayout.size())
    return std::nullopt;
  if (!(std::chrono::year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday).ok())
    return std::nullopt;
  std::int64_t time = timegm(&parts) * 1000;

  std::string_view rest = std::string_view(text).substr(kLayout.size());
  if (starts_like(rest, ".0")) {
    rest.remove_prefix(1);
    for (std::int64_t unit = 100; starts_like(rest, "0"); unit /= 10, rest.remove_prefix(1))
      time += unit * (rest.front() - '0');
  }
  if (rest == "z") return time;
  if (rest.size() != 6 || !(starts_like(rest, "+00:00") || starts_like(rest, "-00:00"))) return std::nullopt;
  const std::string offset(rest.substr(1));
  std::tm zone{};
  if (strptime(offset.c_str(), "%H:%M", &zone) != offset.c_str() + offset.size()) return std::nullopt;
  const std::int64_t minutes = zone.tm_hour * std::int64_t{60} + zone.tm_min;
  return time + (rest[0] == '+' ? -minutes : minutes) * 60'000;
}

}  // namespace

std::string format_time(std::int64_t time) {
  const std::time_t seconds = time / 1000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, time % 1000);
}

std::optional<std::int64_t> parse_time(const std::optional<std::string>& text, std::string_view param) {
  if (!text) return std::nullopt;
  if (const auto time = time_of(ascii_lowercase(*text))) return time;
  refuse(param, "'{}' is not a time; write 2026-03-01T09:30:00Z or 2026-03-01", excerpt(*text));
}

}  // namespace turnout::serving::api
