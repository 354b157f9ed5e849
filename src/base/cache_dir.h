#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace turnout::inline base {

// The value of an environment variable; an empty one counts as unset.
std::optional<std::string> environment(const char* name);

// $XDG_CACHE_HOME, or ~/.cache.
std::filesystem::path user_cache_dir();

// $TURNOUT_CACHE, or turnout/ in the user's cache. All in it can be made again; it may be absent or
// read-only.
std::filesystem::path turnout_cache_dir();

}  // namespace turnout::inline base
