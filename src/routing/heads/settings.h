#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::routing {

// A method's own settings, as typed. The readers throw a UsageError for a value of the wrong kind.
using Settings = std::map<std::string, std::string>;

std::optional<int> integer_setting(const Settings& settings, const std::string& key, int least, int most);
std::optional<double> positive_setting(const Settings& settings, const std::string& key);
std::optional<bool> flag_setting(const Settings& settings, const std::string& key);
// The place of the value among `names`; 0 if it is not set.
std::size_t choice_setting(const Settings& settings, const std::string& key,
                           std::span<const std::string_view> names);
// The places of the values of "a+b+c", ascending; none if it is not set.
std::vector<std::size_t> subset_setting(const Settings& settings, const std::string& key,
                                        std::span<const std::string_view> names);

}  // namespace turnout::routing
