#include "routing/heads/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"

namespace turnout::routing {
namespace {

template <typename Number>
std::optional<Number> number_setting(const Settings& settings, const std::string& key, Number least,
                                     Number most, std::string_view kind) {
  const auto found = settings.find(key);
  if (found == settings.end()) return std::nullopt;
  const std::string& text = found->second;
  const std::optional<Number> value = to_number<Number>(text);
  const bool in_range = value && *value >= least && *value <= most;
  if (!in_range) {
    fail<UsageError>("the setting '{}' must be {} from {} to {}, not '{}'", key, kind, least, most,
                     excerpt(text));
  }
  return value;
}

std::size_t place_among(std::span<const std::string_view> names, const std::string& key,
                        std::string_view value) {
  const auto found = std::find(names.begin(), names.end(), value);
  if (found == names.end())
    fail<UsageError>("the setting '{}' cannot be '{}'; choose from: {}", key, excerpt(value),
                     fmt::join(names, ", "));
  return found - names.begin();
}

}  // namespace

std::size_t choice_setting(const Settings& settings, const std::string& key,
                           std::span<const std::string_view> names) {
  const auto found = settings.find(key);
  return found == settings.end() ? 0 : place_among(names, key, found->second);
}

std::vector<std::size_t> subset_setting(const Settings& settings, const std::string& key,
                                        std::span<const std::string_view> names) {
  const auto found = settings.find(key);
  if (found == settings.end()) return {};
  std::set<std::size_t> places;
  for (const std::string_view name : split(found->second, '+')) places.insert(place_among(names, key, name));
  return {places.begin(), places.end()};
}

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

}  // namespace turnout::routing
