// Reads the gateway's settings from the configuration and the command line.
#pragma once

#include "serving/gateway/settings.h"
#include "serving/server/setting.h"

namespace turnout::serving::gateway {

void read_settings(const Setting& section, Settings& settings);

// The upstream of `--upstream`. Its key is TURNOUT_UPSTREAM_KEY, or else the caller's.
Upstream lone_upstream(const std::string& url);

}  // namespace turnout::serving::gateway
