#pragma once

#include <map>
#include <optional>
#include <string>

namespace turnout {

// A method's own settings, as typed. The readers throw a UsageError for a value of the wrong kind.
using Settings = std::map<std::string, std::string>;

std::optional<int> integer_setting(const Settings& settings, const std::string& key, int least, int most);
std::optional<double> positive_setting(const Settings& settings, const std::string& key);
std::optional<bool> flag_setting(const Settings& settings, const std::string& key);

}  // namespace turnout
