#include "heads/settings.h"

#include <charconv>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout {
namespace {

template <typename Number>
std::optional<Number> number_setting(const Settings& settings, const std::string& key, Number least,
                                     Number most, std::string_view kind) {
  const auto found = settings.find(key);
  if (found == settings.end()) return std::nullopt;
  const std::string& text = found->second;
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool in_range = value >= least && value <= most;
  if (error != std::errc() || end != text.data() + text.size() || !in_range) {
    fail<UsageError>("the setting '{}' must be {} from {} to {}, not '{}'", key, kind, least, most,
                     excerpt(text));
  }
  return value;
}

}  // namespace

std::optional<int> integer_setting(const Settings& settings, const std::string& key, int least, int most) {
  return number_setting(settings, key, least, most, "a whole number");
}

std::optional<double> positive_setting(const Settings& settings, const std::string& key) {
  return number_setting(settings, key, 1e-6, 1e6, "a number");
}

std::optional<bool> flag_setting(const Settings& settings, const std::string& key) {
  const auto found = settings.find(key);
  if (found == settings.end()) return std::nullopt;
  if (found->second == "true" || found->second == "1") return true;
  if (found->second == "false" || found->second == "0") return false;
  fail<UsageError>("the setting '{}' must be true or false, not '{}'", key, excerpt(found->second));
}

}  // namespace turnout
