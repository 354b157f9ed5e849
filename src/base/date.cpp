#include "base/date.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

#include "base/utf8.h"

namespace turnout::inline base {
namespace {

// strptime() takes fields of any width and spaces between them, so the layout is checked first.
bool starts_like(std::string_view text, std::string_view layout) {
  return std::ranges::equal(text.substr(0, layout.size()), layout, [](char c, char wanted) {
    return wanted == '0' ? is_ascii_digit(c) : c == wanted;
  });
}

}  // namespace

std::string format_date(std::int64_t seconds, const char* format) {
  const std::time_t time = seconds;
  std::tm parts{};
  std::array<char, 64> text{};
  if (gmtime_r(&time, &parts) == nullptr) return {};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::optional<std::int64_t> parse_date(const std::string& text, const char* format) {
  std::tm parts{};
  const char* const end = strptime(text.c_str(), format, &parts);
  return end != nullptr && *end == '\0' ? std::optional(timegm(&parts)) : std::nullopt;
}

std::string format_time(std::int64_t milliseconds) {
  return fmt::format("{}.{:03}Z", format_date(milliseconds / 1000, "%Y-%m-%dT%H:%M:%S"), milliseconds % 1000);
}

std::optional<std::int64_t> parse_rfc3339(std::string_view written) {
  std::string text = ascii_lowercase(written);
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

}  // namespace turnout::inline base
