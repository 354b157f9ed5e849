// Reads the gateway's rules, and the parameters that its routes set.
#pragma once

#include "serving/gateway/settings.h"
#include "serving/server/setting.h"

namespace turnout::serving::gateway {

std::vector<Rule> read_rules(const Setting& list);
Parameters read_parameters(const Setting& section);

// One glob, or a list of them.
std::vector<std::string> read_globs(const Setting& list);
// A regular expression in RE2's syntax.
std::string read_pattern(const Setting& setting);
bool is_header_name(std::string_view name);

}  // namespace turnout::serving::gateway
